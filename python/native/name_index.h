#ifndef LANEWISE_PYTHON_NATIVE_NAME_INDEX_H_
#define LANEWISE_PYTHON_NATIVE_NAME_INDEX_H_

#include <nanobind/nanobind.h>

#include <span>
#include <string>
#include <vector>

#include "lanewise/error.h"
#include "lanewise/session.h"
#include "python/native/bindings.h"

namespace lanewise::python {

// Finds the positions of a model's inputs or outputs from their names in Python. The GIL guards it.
class NameIndex {
 public:
  // An error lists the `usual` ones, as the model's `noun`s. The `optional` ones come after them.
  NameIndex(const char* noun, std::span<const ValueInfo> usual,
            std::span<const ValueInfo> optional = {})
      : noun_(noun), usual_(usual), recent_(usual.size() + optional.size()) {
    size_t position = 0;
    for (const auto infos : {usual, optional}) {
      for (const ValueInfo& info : infos) positions_[ToStr(info.name)] = position++;
    }
  }

  // `name` is the `nth` that this call gives. A loop gives the same objects in the same order each
  // time, and those need no lookup.
  size_t Find(nanobind::handle name, size_t nth) {
    if (nth < recent_.size() && recent_[nth].name.is(name)) return recent_[nth].position;
    PyObject* found = PyDict_GetItem(positions_.ptr(), name.ptr());
    if (found == nullptr) Refuse(name);
    const size_t position = PyLong_AsSize_t(found);
    if (nth < recent_.size() && PyUnicode_CheckExact(name.ptr()))
      recent_[nth] = {nanobind::borrow(name), position};
    return position;
  }

 private:
  struct Found {
    nanobind::object name;
    size_t position = 0;
  };

  [[noreturn]] void Refuse(nanobind::handle name) const {
    std::string message =
        std::string("the model has no ") + noun_ + " " + nanobind::repr(name).c_str() + "; it has ";
    for (const ValueInfo& info : usual_)
      message += (&info == usual_.data() ? "" : ", ") + Quoted(info.name);
    throw Error(ErrorCode::kInvalidArgument, message + (usual_.empty() ? "none" : ""));
  }

  const char* noun_;
  std::span<const ValueInfo> usual_;
  nanobind::dict positions_;
  std::vector<Found> recent_;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_NAME_INDEX_H_
