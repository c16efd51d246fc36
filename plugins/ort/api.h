// ONNX Runtime's interface, and errors in its terms.
#ifndef LANEWISE_PLUGINS_ORT_API_H_
#define LANEWISE_PLUGINS_ORT_API_H_

// The host hands over its table of functions, so the plug-in links no ONNX Runtime library.
#define ORT_API_MANUAL_INIT
#include "onnxruntime_cxx_api.h"

#include <exception>
#include <string>

#include "lanewise/error.h"

namespace lanewise::ort {

inline constexpr const char* kProviderName = "LanewiseExecutionProvider";

constexpr OrtErrorCode ToOrtCode(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return ORT_INVALID_ARGUMENT;
    case ErrorCode::kInvalidModel:
      return ORT_INVALID_GRAPH;
    case ErrorCode::kUnsupported:
      return ORT_NOT_IMPLEMENTED;
    case ErrorCode::kFile:
      return ORT_NO_SUCHFILE;
    default:
      return ORT_FAIL;
  }
}

// Runs `action`, and returns what it throws as a status, or else null.
template <class Action>
OrtStatus* StatusOf(const Action& action) noexcept {
  const auto status = [](OrtErrorCode code, const std::exception& error) {
    return Ort::GetApi().CreateStatus(code, (std::string("lanewise: ") + error.what()).c_str());
  };
  try {
    action();
    return nullptr;
  } catch (const Error& error) {
    return status(ToOrtCode(error.code()), error);
  } catch (const Ort::Exception& error) {
    return status(error.GetOrtErrorCode(), error);
  } catch (const std::exception& error) {
    return status(ORT_FAIL, error);
  }
}

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_API_H_
