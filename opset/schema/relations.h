// Type relations that several operators share, beyond the public sets.
#ifndef LANEWISE_OPSET_SCHEMA_RELATIONS_H_
#define LANEWISE_OPSET_SCHEMA_RELATIONS_H_

#include "core/type_sets.h"
#include "lanewise/declaration.h"

namespace lanewise {

inline constexpr TypeSet kInt64Type{ElementType::kInt64};
inline constexpr TypeSet kFloat32Type{ElementType::kFloat32};
inline constexpr TypeSet kFloat32OrHalfTypes = kFloat32Type | kHalfTypes;

namespace relations {

inline constexpr TypeRelation kOneElementType[] = {
    {kSameElementType, kAllInputs | kAllOutputs},
};

// Data, and then indices of either width.
inline constexpr TypeRelation kIndexed[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, InputsFrom(1), kIndexTypes},
};

// The result holds positions or sizes.
inline constexpr TypeRelation kToInt64[] = {
    {kSameElementType, Input(0)},
    {kSameElementType, Output(0), kInt64Type},
};

inline constexpr TypeRelation kValuesAndIndices[] = {
    {kSameElementType, Input(0) | Output(0)},
    {kSameElementType, Input(1) | Output(1), kInt64Type},
};

}  // namespace relations

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_RELATIONS_H_
