// The C interface: attributes.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

namespace {

template <class Make>
lw_status SetAttribute(lw_attributes* attributes, const char* name, const Make& make) {
  return Guard(
      [&] { Need(attributes, "attributes")->value.insert_or_assign(Need(name, "name"), make()); });
}

template <typename T>
std::vector<T> Values(const T* values, size_t count) {
  const std::span<const T> span = Array(values, count, "values");
  return {span.begin(), span.end()};
}

// Null if the attribute is absent or of another kind.
template <typename T>
const T* Find(const lw_attributes* attributes, const char* name) {
  if (attributes == nullptr || name == nullptr) return nullptr;
  const auto found = attributes->value.find(std::string_view(name));
  return found != attributes->value.end() ? std::get_if<T>(&found->second) : nullptr;
}

template <typename T>
const T* FindList(const lw_attributes* attributes, const char* name, size_t* count) {
  const auto* list = Find<std::vector<T>>(attributes, name);
  if (count != nullptr) *count = list ? list->size() : 0;
  return list ? list->data() : nullptr;
}

}  // namespace

lw_status lw_attributes_create(lw_attributes** attributes) {
  return Create(attributes, [] { return lw::Attributes(); });
}

void lw_attributes_release(lw_attributes* attributes) { delete attributes; }

lw_status lw_attributes_set_int(lw_attributes* attributes, const char* name, int64_t value) {
  return SetAttribute(attributes, name, [&] { return value; });
}

lw_status lw_attributes_set_float(lw_attributes* attributes, const char* name, float value) {
  return SetAttribute(attributes, name, [&] { return value; });
}

lw_status lw_attributes_set_string(lw_attributes* attributes, const char* name, const char* value) {
  return SetAttribute(attributes, name, [&] { return std::string(Need(value, "value")); });
}

lw_status lw_attributes_set_ints(lw_attributes* attributes, const char* name, const int64_t* values,
                                 size_t count) {
  return SetAttribute(attributes, name, [&] { return Values(values, count); });
}

lw_status lw_attributes_set_floats(lw_attributes* attributes, const char* name, const float* values,
                                   size_t count) {
  return SetAttribute(attributes, name, [&] { return Values(values, count); });
}

lw_status lw_attributes_set_strings(lw_attributes* attributes, const char* name,
                                    const char* const* values, size_t count) {
  return SetAttribute(attributes, name, [&] {
    std::vector<std::string> strings;
    for (const char* value : Array(values, count, "values"))
      strings.emplace_back(Need(value, "values[i]"));
    return strings;
  });
}

lw_status lw_attributes_set_tensor(lw_attributes* attributes, const char* name,
                                   const lw_tensor* value) {
  return SetAttribute(attributes, name, [&] { return Need(value, "value")->value.Clone(); });
}

lw_status lw_attributes_set_graph(lw_attributes* attributes, const char* name,
                                  const lw_graph* value) {
  return SetAttribute(attributes, name, [&] { return Need(value, "value")->value.AsAttribute(); });
}

int64_t lw_attributes_get_int(const lw_attributes* attributes, const char* name, int64_t fallback) {
  const auto* value = Find<int64_t>(attributes, name);
  return value ? *value : fallback;
}

float lw_attributes_get_float(const lw_attributes* attributes, const char* name, float fallback) {
  const auto* value = Find<float>(attributes, name);
  return value ? *value : fallback;
}

const char* lw_attributes_get_string(const lw_attributes* attributes, const char* name) {
  const auto* value = Find<std::string>(attributes, name);
  return value ? value->c_str() : nullptr;
}

const int64_t* lw_attributes_get_ints(const lw_attributes* attributes, const char* name,
                                      size_t* count) {
  return FindList<int64_t>(attributes, name, count);
}

const float* lw_attributes_get_floats(const lw_attributes* attributes, const char* name,
                                      size_t* count) {
  return FindList<float>(attributes, name, count);
}

lw_status lw_attributes_get_tensor(const lw_attributes* attributes, const char* name,
                                   lw_tensor** tensor) {
  return Create(tensor, [&] {
    const auto* value = Find<lw::Tensor>(attributes, Need(name, "name"));
    if (value == nullptr) lw::FailArgument("there is no TENSOR attribute ", lw::Quoted(name));
    return value->Clone();
  });
}
