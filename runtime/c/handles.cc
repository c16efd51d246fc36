#include "runtime/c/handles.h"

#include <cstdio>
#include <new>

#include "core/memory.h"

namespace {

static_assert(LW_INVALID_ARGUMENT == static_cast<int>(lanewise::ErrorCode::kInvalidArgument) &&
              LW_CANCELLED == static_cast<int>(lanewise::ErrorCode::kCancelled));

// A fixed buffer, so that reporting a lack of memory allocates nothing.
thread_local char last_error[2048];

}  // namespace

const char* lw_version() { return lanewise::Version(); }

const char* lw_last_error() { return last_error; }

lw_status lw_fail(lw_status status, const char* message) {
  if (message != last_error)
    std::snprintf(last_error, sizeof(last_error), "%s", message != nullptr ? message : "");
  return status;
}

namespace lanewise::c {

lw_status ReportException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return lw_fail(static_cast<lw_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return lw_fail(LW_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return lw_fail(LW_INTERNAL_ERROR, error.what());
  } catch (...) {
    return lw_fail(LW_INTERNAL_ERROR, "unknown exception");
  }
}

void ThrowUnlessOk(lw_status status) {
  if (status == LW_OK) return;
  const bool has_code = status >= LW_INVALID_ARGUMENT && status <= LW_CANCELLED;
  throw Error(has_code ? static_cast<ErrorCode>(status) : ErrorCode::kInvalidArgument, last_error);
}

OutputAllocator AllocatorOf(lw_allocate allocate, void* host) {
  return [allocate = Need(allocate, "allocate"), host](size_t output, ElementType type,
                                                       const Shape& shape) {
    const size_t bytes = ByteSize(type, shape);
    void* data =
        allocate(host, output, static_cast<lw_type>(type), shape.begin(), shape.rank(), bytes);
    if (data == nullptr && bytes != 0)
      Fail(ErrorCode::kOutOfMemory, "the allocator has no memory for output ", output, ", ", type,
           shape);
    return Tensor::Borrow(type, shape, data, bytes);
  };
}

}  // namespace lanewise::c
