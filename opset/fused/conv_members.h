// What the fused operators with a Conv among their members have in common.
#ifndef LANEWISE_OPSET_FUSED_CONV_MEMBERS_H_
#define LANEWISE_OPSET_FUSED_CONV_MEMBERS_H_

#include <optional>

#include "dispatch/window/conv_chain.h"
#include "opset/fused/routine_sequence.h"

namespace lanewise {

// Describes a member that has ConvWork to a driver, given its input's `dims`, and updates `dims` to
// its result's. Absent if its epilogue needs a second pass. Errors name the member.
std::optional<ChainedConv> LayerOf(const RoutineSequence::Member& member, const RoutineCall& call,
                                   Dims& dims);

// Runs members each of which reads the one before, and makes output 0 of the last one's result.
void RunOneByOne(const RoutineSequence& sequence, const RoutineCall& call);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_FUSED_CONV_MEMBERS_H_
