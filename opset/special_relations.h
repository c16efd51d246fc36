// The relations of operators that the public sets do not describe.
#ifndef LANEWISE_OPSET_SPECIAL_RELATIONS_H_
#define LANEWISE_OPSET_SPECIAL_RELATIONS_H_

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

#endif  // LANEWISE_OPSET_SPECIAL_RELATIONS_H_
