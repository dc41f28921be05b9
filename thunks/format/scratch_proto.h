// A ProgramProto that is read once and dropped. In an arena, its many small
// messages cost no malloc, and leave no holes among the thunks made from them.

#ifndef SLUICE_THUNKS_FORMAT_SCRATCH_PROTO_H_
#define SLUICE_THUNKS_FORMAT_SCRATCH_PROTO_H_

#include "google/protobuf/arena.h"
#include "sluice/thunks/program.pb.h"

namespace sluice::internal {

class ScratchProto {
 public:
  ProgramProto& operator*() const { return *proto_; }

 private:
  google::protobuf::Arena arena_;
  ProgramProto* const proto_ =
      google::protobuf::Arena::Create<ProgramProto>(&arena_);
};

}  // namespace sluice::internal

#endif  // SLUICE_THUNKS_FORMAT_SCRATCH_PROTO_H_
