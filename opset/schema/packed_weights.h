#ifndef LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_
#define LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <typeindex>
#include <utility>

namespace lanewise {

// The forms that one constant has been packed into. Each is made once, however many nodes read it.
class PackedWeights {
 public:
  // The numbers on which a form of some type depends, such as a count of groups.
  using Layout = std::array<int64_t, 2>;

  // The Form of that layout, which pack() returns the first time that it is asked for.
  template <class Form, class Pack>
  std::shared_ptr<const Form> Get(Layout layout, const Pack& pack) {
    std::shared_ptr<const void>& form = forms_[{typeid(Form), layout}];
    if (!form) form = std::make_shared<const Form>(pack());
    return std::static_pointer_cast<const Form>(form);
  }

 private:
  std::map<std::pair<std::type_index, Layout>, std::shared_ptr<const void>> forms_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_
