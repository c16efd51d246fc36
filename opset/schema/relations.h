// The relations of operators that the public sets do not describe.
#ifndef LANEWISE_OPSET_SCHEMA_RELATIONS_H_
#define LANEWISE_OPSET_SCHEMA_RELATIONS_H_

#include "core/type_sets.h"
#include "lanewise/declaration.h"

namespace lanewise::relations {

inline constexpr TypeRelation kOneElementType[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kPower[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), kNumericTypes},
    {kBroadcastShape, kAllInputs | kAllOutputs},
};
inline constexpr TypeRelation kPredicate[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Output(0), kBoolType},
    {kSameShape, Input(0) | Output(0)},
};
inline constexpr TypeRelation kConvertLike[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Input(1) | Output(0)},
    {kSameShape, Input(0) | Output(0)},
};
inline constexpr TypeRelation kIndexed[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, InputsFrom(1), kIndexTypes},
};
inline constexpr TypeSet kInt64Type{ElementType::kInt64};

// The result holds positions or sizes.
inline constexpr TypeRelation kToInt64[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Output(0), kInt64Type},
};

inline constexpr TypeRelation kValuesAndIndices[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1) | Output(1), kInt64Type},
};

inline constexpr TypeRelation kLayerNormalization[] = {
    {kSameElementType, kAllInputs | Output(0)},
    {kSameElementType, Output(1) | Output(2), {ElementType::kFloat32, ElementType::kBFloat16}},
    {kTypeFromAttribute, Output(1) | Output(2), {ElementType::kFloat32}, "stash_type"},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeRelation kRmsNormalization[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Input(1) | Output(0)},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeSet kFloat32Type{ElementType::kFloat32};

inline constexpr TypeRelation kCompress[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), kBoolType},
};

inline constexpr TypeRelation kFilledShape[] = {
    {kSameElementType, Input(0), kInt64Type},
    {kSameElementType, Output(0)},
    {kTypeFromAttribute, Output(0), kFloat32Type, "value"},
};

inline constexpr TypeRelation kEyeLike[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Output(0)},
    {kTypeFromAttribute, Input(0) | Output(0), {}, "dtype"},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeRelation kOneHot[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Input(1)},
    {kSameElementType, Input(2) | Output(0), kAllTypes - kBFloat16Type, {}, 0, 27},
    {kSameElementType, Input(2) | Output(0), kAllTypes, {}, 28},
};

inline constexpr TypeRelation kPad[] = {
    {kSameElementType, Input(0) | Input(2) | Output(0)},
    {kSameElementType, Input(1), kInt64Type},
    {kSameElementType, Input(3), kIndexTypes},
};

inline constexpr TypeRelation kScatterElements[] = {
    {kSameElementType, Input(0) | Input(2) | Output(0)},
    {kSameElementType, Input(1), kIndexTypes},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeRelation kGatherSlices[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), kInt64Type, {}, 0, 28},
    {kSameElementType, Input(1), kIndexTypes, {}, 29},
};

inline constexpr TypeRelation kScatterSlices[] = {
    {kSameElementType, Input(0) | Input(2) | Output(0)},
    {kSameElementType, Input(1), kInt64Type, {}, 0, 28},
    {kSameElementType, Input(1), kIndexTypes, {}, 29},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeRelation kBatchNormalization[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1) | Input(2)},
    {kSameElementType, Input(3) | Input(4) | Output(1) | Output(2) | Output(3) | Output(4)},
    {kSameElementType, Input(0) | Input(1), {}, {}, 0, 14},
    {kSameElementType, Input(0) | Input(3), {}, {}, 0, 13},
    {kSameShape, Input(0) | Output(0)},
};

inline constexpr TypeRelation kDropout[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), kFloatTypes},
    {kSameElementType, Input(0) | Output(1), {}, {}, 0, 9},
    {kSameElementType, Input(2) | Output(1), kBoolType, {}, 10},
    {kSameShape, Input(0) | kAllOutputs},
};

inline constexpr TypeRelation kResize[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1), kIeeeTypes},
    {kSameElementType, Input(2), kFloat32Type},
    {kSameElementType, Input(3), kInt64Type},
};

// The other values of these two take their types from the graphs.
inline constexpr TypeRelation kBranch[] = {
    {kSameElementType, Input(0), kBoolType},
};

inline constexpr TypeRelation kLoop[] = {
    {kSameElementType, Input(0), kInt64Type},
    {kSameElementType, Input(1), kBoolType},
};

inline constexpr TypeRelation kDotProduct[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
    {kSameShape, kAllInputs},
};
inline constexpr TypeRelation kFilled[] = {
    {kSameElementType, Output(0)},
    {kTypeFromAttribute, Output(0), {ElementType::kFloat32}, "dtype"},
};
inline constexpr TypeRelation kConstantValue[] = {
    {kSameElementType, Output(0)},
    {kTypeFromAttribute, Output(0), {}, "value"},
};

}  // namespace lanewise::relations

#endif  // LANEWISE_OPSET_SCHEMA_RELATIONS_H_
