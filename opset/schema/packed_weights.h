#ifndef LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_
#define LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "core/weight_store.h"

namespace lanewise {

// The forms that one constant has been packed into. Each is made once, however many nodes read it.
class PackedWeights {
 public:
  using Layout = WeightStore::Layout;

  // Lets other models use the forms of this `constant`, and the reverse. `store` may be null.
  void ShareThrough(WeightStore* store, const Tensor& constant) {
    if (store != nullptr && std::exchange(store_, store) == nullptr)
      digest_ = store->DigestOf(constant);
  }

  // Stands for this constant in the Layout of a form that depends on several.
  int64_t identity() const {
    return store_ != nullptr ? static_cast<int64_t>(digest_[0]) : reinterpret_cast<intptr_t>(this);
  }

  // The Form of that layout, which pack() returns the first time that it is asked for.
  template <class Form, class Pack>
  std::shared_ptr<const Form> Get(Layout layout, const Pack& pack) {
    return std::static_pointer_cast<const Form>(GetAny(
        WeightStore::IdOf<Form>(), layout, [&] { return std::make_shared<const Form>(pack()); }));
  }

 private:
  std::shared_ptr<const void> GetAny(WeightStore::FormId type, Layout layout,
                                     const std::function<std::shared_ptr<const void>()>& make) {
    std::shared_ptr<const void>& form = forms_[{type, layout}];
    if (!form) form = store_ != nullptr ? store_->Get({digest_, type, layout}, make) : make();
    return form;
  }

  std::map<std::pair<WeightStore::FormId, Layout>, std::shared_ptr<const void>> forms_;
  WeightStore* store_ = nullptr;
  WeightStore::Digest digest_{};
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_PACKED_WEIGHTS_H_
