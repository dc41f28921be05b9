// Size classes, the object pool and the block cache.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "sluice/runtime/allocator.h"
#include "sluice/runtime/base/heap.h"
#include "sluice/runtime/base/host_order.h"
#include "sluice/runtime/base/object_pool.h"
#include "sluice/runtime/base/size_class.h"
#include "sluice/runtime/memory/block_cache.h"
#include "sluice/runtime/ref.h"

namespace sluice::internal {
namespace {

TEST(SizeClass, IsTheSmallestThatHoldsTheRequest) {
  EXPECT_EQ(SizeClassOf(0), 0);
  for (int i = 0; i < SizeClassOf(size_t{1} << 62); ++i) {
    const size_t size = SizeOfClass(i);
    ASSERT_EQ(size % kCacheLine, 0);
    ASSERT_EQ(SizeClassOf(size), i);
    ASSERT_EQ(SizeClassOf(size + 1), i + 1);
  }
}

TEST(SizeClass, WastesLessThanAQuarterOrThanACacheLine) {
  for (int i = 0; i < SizeClassOf(size_t{1} << 62); ++i) {
    const size_t worst = SizeOfClass(i) + 1;
    const size_t waste = RoundUpToClass(worst) - worst;
    EXPECT_TRUE(worst > 256 ? 4 * waste < worst : waste < kCacheLine) << worst;
  }
}

TEST(ObjectPool, GivesAlignedBlocksThatDoNotOverlap) {
  for (const size_t size : {1, 64, 65, 1000, 65536, 65537}) {
    std::vector<char*> blocks(200);
    for (size_t i = 0; i < blocks.size(); ++i) {
      blocks[i] = static_cast<char*>(PoolAllocate(size));
      ASSERT_EQ(reinterpret_cast<uintptr_t>(blocks[i]) % kCacheLine, 0);
      std::memset(blocks[i], static_cast<int>(i), size);
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(std::count(blocks[i], blocks[i] + size, static_cast<char>(i)),
                size);
      PoolFree(blocks[i], size);
    }
  }
}

TEST(ObjectPool, BlocksFreedByAnotherThreadComeBack) {
  constexpr size_t kSize = 512;  // A batch of these is 32 blocks.
  std::vector<void*> blocks(500);
  for (void*& block : blocks) block = PoolAllocate(kSize);
  const std::set<void*> first(blocks.begin(), blocks.end());
  std::jthread([&] {
    for (void* block : blocks) PoolFree(block, kSize);
  }).join();

  int reused = 0;
  for (void*& block : blocks) {
    block = PoolAllocate(kSize);
    reused += first.contains(block);
  }
  EXPECT_EQ(std::set(blocks.begin(), blocks.end()).size(), blocks.size());
  // The other thread kept two batches at most.
  EXPECT_GE(reused, HeapPoolingEnabled() ? 500 - 64 : 0);
  for (void* block : blocks) PoolFree(block, kSize);
}

TEST(ObjectPool, NeverGivesOneBlockToTwoThreads) {
  std::vector<std::jthread> threads;
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([id] {
      for (int round = 0; round < 30; ++round) {
        // More than the depot holds, so that it also overflows.
        const std::vector<PoolVector<int>> held(3000, PoolVector<int>(20, id));
        for (const PoolVector<int>& block : held) {
          ASSERT_EQ(std::ranges::count(block, id), 20);
        }
      }
    });
  }
}

TEST(Ref, DestroysOnceWhenTheLastOfManyThreadsLetsGo) {
  struct Counted : RefCounted {
    explicit Counted(int& destroyed) : destroyed(destroyed) {}
    ~Counted() override { ++destroyed; }
    int& destroyed;
  };
  int destroyed = 0;
  {
    std::vector<std::jthread> threads;
    const Ref<RefCounted> shared = MakeRef<Counted>(destroyed);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([shared] {
        const std::vector<Ref<RefCounted>> copies(1000, shared);
        EXPECT_FALSE(shared->IsUnique());
      });
    }
  }
  EXPECT_EQ(destroyed, 1);
}

class BlockCacheTest : public ::testing::Test {
 protected:
  ~BlockCacheTest() override { EXPECT_EQ(held_, 0); }

  BlockCache MakeCache(const BlockCache::Options& options) {
    return {std::make_unique<Upstream>(*this), options};
  }

  // The upstream allocator's state.
  size_t capacity_ = std::numeric_limits<size_t>::max();
  absl::Status failure_;
  size_t held_ = 0;
  int requests_ = 0;

 private:
  class Upstream final : public Allocator {
   public:
    explicit Upstream(BlockCacheTest& test) : test_(test) {}

    absl::StatusOr<void*> Allocate(size_t size) override {
      ++test_.requests_;
      if (!test_.failure_.ok()) return test_.failure_;
      if (size > test_.capacity_ - test_.held_) {
        return absl::ResourceExhaustedError("full");
      }
      test_.held_ += size;
      return sizes_.emplace(HeapAllocate(size), size).first->first;
    }

    void Deallocate(void* data, size_t size) override {
      EXPECT_EQ(sizes_.extract(data).mapped(), size);
      test_.held_ -= size;
      HeapFree(data, size);
    }

   private:
    BlockCacheTest& test_;
    std::map<void*, size_t> sizes_;
  };
};

void UseOnce(BlockCache& cache, size_t size) {
  cache.Free(*cache.Allocate(size), size);
}

TEST_F(BlockCacheTest, ReusesABlockWithinItsSizeClass) {
  BlockCache cache = MakeCache({.headroom = 4096});
  UseOnce(cache, 1000);
  UseOnce(cache, 1024);
  EXPECT_EQ(requests_, 1);
  UseOnce(cache, 1025);
  EXPECT_EQ(requests_, 2);
  EXPECT_EQ(cache.cached_bytes(), 1024 + 1280);
}

TEST_F(BlockCacheTest, ARepeatedStepAsksUpstreamOnceHoweverLargeItIs) {
  BlockCache cache = MakeCache({.headroom = 1024});
  for (int step = 0; step < 3; ++step) {
    std::vector<void*> blocks(8);
    for (void*& block : blocks) block = *cache.Allocate(4096);
    for (void* block : blocks) cache.Free(block, 4096);
  }
  EXPECT_EQ(requests_, 8);
}

TEST_F(BlockCacheTest, HoldsNoMoreThanItsHeadroomAboveThePeak) {
  BlockCache cache = MakeCache({.headroom = 1024});
  for (const size_t size : {2048, 1024}) UseOnce(cache, size);
  EXPECT_EQ(held_, 2048 + 1024);
  UseOnce(cache, 512);
  EXPECT_EQ(held_, 1024 + 512);
}

TEST_F(BlockCacheTest, TrimmingReturnsEverythingAndForgetsThePeak) {
  BlockCache cache = MakeCache({.headroom = 256});
  UseOnce(cache, 4096);
  cache.Trim();
  EXPECT_EQ(held_, 0);
  EXPECT_EQ(cache.cached_bytes(), 0);
  for (const size_t size : {1024, 512}) UseOnce(cache, size);
  EXPECT_EQ(held_, 512);
}

TEST_F(BlockCacheTest, KeepsNothingWithoutHeadroom) {
  BlockCache cache = MakeCache({});
  UseOnce(cache, 1024);
  EXPECT_EQ(held_, 0);
}

TEST_F(BlockCacheTest, CachedBlocksMakeWayForThoseInUse) {
  BlockCache cache = MakeCache({.headroom = 4096, .max_total = 4096});
  for (const size_t size : {512, 2048, 3072}) UseOnce(cache, size);
  EXPECT_EQ(held_, 512 + 3072);
}

TEST_F(BlockCacheTest, CachesNothingWhileTheBlocksInUseFillTheTotal) {
  BlockCache cache = MakeCache({.headroom = 4096, .max_total = 2048});
  void* const large = *cache.Allocate(2048);
  UseOnce(cache, 1024);
  EXPECT_EQ(held_, 2048);
  cache.Free(large, 2048);
  EXPECT_EQ(cache.cached_bytes(), 2048);
}

TEST_F(BlockCacheTest, GivesUpItsCacheWhenUpstreamIsFull) {
  capacity_ = 2048;
  BlockCache cache = MakeCache({.headroom = 4096});
  UseOnce(cache, 1024);
  UseOnce(cache, 2048);
  EXPECT_EQ(held_, 2048);
  EXPECT_EQ(cache.Allocate(4096).status(),
            absl::ResourceExhaustedError("full"));
}

TEST_F(BlockCacheTest, PassesOnAnotherFailureAndForgetsTheRequest) {
  BlockCache cache = MakeCache({.headroom = 4096, .max_total = 4096});
  UseOnce(cache, 1024);
  failure_ = absl::InternalError("broken");
  EXPECT_EQ(cache.Allocate(3072).status(), failure_);
  failure_ = absl::OkStatus();
  UseOnce(cache, 2048);
  EXPECT_EQ(cache.cached_bytes(), 1024 + 2048);
}

TEST_F(BlockCacheTest, RefusesAnAbsurdSizeWithoutAskingUpstream) {
  BlockCache cache = MakeCache({});
  EXPECT_TRUE(absl::IsResourceExhausted(
      cache.Allocate(std::numeric_limits<size_t>::max()).status()));
  EXPECT_EQ(requests_, 0);
}

TEST_F(BlockCacheTest, OnlyTheNextOwnerLearnsWhatTheLastOneKnew) {
  BlockCache cache = MakeCache({.headroom = 4096});
  {
    const HostOrder::Scope last_owner;
    HostOrder({5}).Adopt();
    UseOnce(cache, 64);
  }
  {
    const HostOrder::Scope next_owner;
    UseOnce(cache, 64);
    EXPECT_FALSE(HostOrder::Current().empty());
  }
  cache.Trim();
  EXPECT_TRUE(HostOrder::Current().empty());
}

TEST(BlockCache, LargeBlocksStartAtDifferentOffsetsInTheirPages) {
  constexpr size_t kSize = size_t{4} << 20;
  const std::unique_ptr<BlockCache> cache = BlockCache::OverHeap(0);
  std::set<uintptr_t> offsets;
  for (int i = 0; i < 8; ++i) {
    void* const block = *cache->Allocate(kSize);
    std::memset(block, 1, kSize);
    offsets.insert(reinterpret_cast<uintptr_t>(block) % 4096);
    cache->Free(block, kSize);
  }
  EXPECT_EQ(offsets.size(), 8);
  for (const uintptr_t offset : offsets) EXPECT_EQ(offset % 256, 0);
}

TEST(BlockCache, NeverGivesOneBlockToTwoThreadsWhileBeingTrimmed) {
  const std::unique_ptr<BlockCache> cache = BlockCache::OverHeap(1024);
  std::vector<std::jthread> threads;
  for (char id = 0; id < 4; ++id) {
    threads.emplace_back([&cache, id] {
      for (int i = 0; i < 5000; ++i) {
        const size_t size = 100 * (i % 5 + 1);
        char* const block = static_cast<char*>(*cache->Allocate(size));
        std::memset(block, id, size);
        if (i % 100 == 0) cache->Trim();
        ASSERT_EQ(std::count(block, block + size, id), size);
        cache->Free(block, size);
      }
    });
  }
}

}  // namespace
}  // namespace sluice::internal
