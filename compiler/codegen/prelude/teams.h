// How the threads of a GPU that share a result exchange values. A team has
// kMembers threads, whose numbers are kGap apart. Every thread of the block
// must make each call.

// Returns the `x` of the warp's thread with that number.
template <typename T>
FUNCTION T FromThread(T x, u32 number) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &x, sizeof(x));
  for (u32& word : words) word = __shfl_sync(~0U, word, number);
  memcpy(&x, words, sizeof(x));
  return x;
}

// Returns the combination of the earlier members' `x`, and sets `all` to that
// of the whole team's. `shared` has kGap elements for each warp of the block.
template <int kMembers, int kGap, typename T, typename Combine>
FUNCTION T ScanTeam(T x, T identity, T& all, T* shared, Combine combine) {
  constexpr int kSpan = kMembers * kGap < 32 ? kMembers * kGap : 32;
  constexpr int kWarps = kMembers * kGap / kSpan;
  const u32 thread = threadIdx.x;
  T before = identity;
  all = x;
  VECTOR_LOOP
  for (int gap = kGap; gap < kSpan; gap *= 2) {
    const T other = FromThread(all, thread ^ gap);
    const bool is_later = thread & gap;
    if (is_later) before = combine(other, before);
    all = combine(all, other);
  }
  if constexpr (kWarps > 1) {
    const u32 warp = thread / 32;
    if (thread % 32 < kGap) shared[warp * kGap + thread % kGap] = all;
    __syncthreads();
    T earlier = identity;
    all = identity;
    VECTOR_LOOP
    for (int i = 0; i < kWarps; ++i) {
      if (i == warp % kWarps) earlier = all;
      all = combine(
          all, shared[(warp / kWarps * kWarps + i) * kGap + thread % kGap]);
    }
    __syncthreads();
    before = combine(earlier, before);
  }
  return before;
}
