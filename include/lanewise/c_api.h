/* The C interface.
 *
 * A function that can fail returns an lw_status, leaves its results untouched if it does, and sets
 * the message that lw_last_error() gives. Each handle has a release function, which accepts NULL.
 * Handles may be released in any order. Sessions, contexts and operators may be used by several
 * threads at once.
 */
#ifndef LANEWISE_C_API_H_
#define LANEWISE_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "lanewise/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lw_status {
  LW_OK = 0,
  LW_INVALID_ARGUMENT = 1,
  LW_INVALID_MODEL = 2,
  LW_UNSUPPORTED = 3,
  LW_FILE_ERROR = 4,
  LW_OUT_OF_MEMORY = 5,
  LW_CANCELLED = 6,
  LW_INTERNAL_ERROR = 100
} lw_status;

/* ONNX's TensorProto.DataType codes. */
typedef int32_t lw_type;
enum {
  LW_UNDEFINED = 0,
  LW_FLOAT32 = 1,
  LW_UINT8 = 2,
  LW_INT8 = 3,
  LW_UINT16 = 4,
  LW_INT16 = 5,
  LW_INT32 = 6,
  LW_INT64 = 7,
  LW_BOOL = 9,
  LW_FLOAT16 = 10,
  LW_FLOAT64 = 11,
  LW_UINT32 = 12,
  LW_UINT64 = 13,
  LW_BFLOAT16 = 16,
  /* The narrow types. Elements of under 8 bits are packed from each byte's lowest bit up. */
  LW_FLOAT8E4M3FN = 17,
  LW_FLOAT8E4M3FNUZ = 18,
  LW_FLOAT8E5M2 = 19,
  LW_FLOAT8E5M2FNUZ = 20,
  LW_UINT4 = 21,
  LW_INT4 = 22,
  LW_FLOAT4E2M1 = 23,
  LW_FLOAT8E8M0 = 24,
  LW_UINT2 = 25,
  LW_INT2 = 26,
  LW_FLOAT6E2M3 = 27,
  LW_FLOAT6E3M2 = 28
};

typedef struct lw_attributes lw_attributes;
typedef struct lw_context lw_context;
typedef struct lw_operator lw_operator;
typedef struct lw_options lw_options;
typedef struct lw_session lw_session;
typedef struct lw_tensor lw_tensor;
typedef struct lw_value lw_value;
typedef struct lw_value_info lw_value_info;

LANEWISE_API const char* lw_version(void);

/* The message of this thread's latest failure. Valid until its next one. */
LANEWISE_API const char* lw_last_error(void);

/* ---- Tensors: dense and row-major. */

/* Allocates, and leaves the elements uninitialised. */
LANEWISE_API lw_status lw_tensor_create(lw_type type, const int64_t* dims, size_t rank,
                                        lw_tensor** tensor);
/* These two view the caller's memory, which must hold exactly the shape and outlive the tensor. */
LANEWISE_API lw_status lw_tensor_borrow(lw_type type, const int64_t* dims, size_t rank, void* data,
                                        size_t bytes, lw_tensor** tensor);
LANEWISE_API lw_status lw_tensor_borrow_const(lw_type type, const int64_t* dims, size_t rank,
                                              const void* data, size_t bytes, lw_tensor** tensor);
LANEWISE_API void lw_tensor_release(lw_tensor* tensor);

/* Here and below, a function that only reads a handle gives 0 or NULL for NULL. */
LANEWISE_API lw_type lw_tensor_type(const lw_tensor* tensor);
LANEWISE_API size_t lw_tensor_rank(const lw_tensor* tensor);
LANEWISE_API const int64_t* lw_tensor_dims(const lw_tensor* tensor);
LANEWISE_API size_t lw_tensor_byte_size(const lw_tensor* tensor);
LANEWISE_API const void* lw_tensor_data(const lw_tensor* tensor);
/* NULL if the tensor is read-only. */
LANEWISE_API void* lw_tensor_mutable_data(lw_tensor* tensor);

/* ---- Values: a tensor, or a sequence of tensors. An absent optional value is NULL. A value shares
 * the memory of the tensors that it is made of or gives out. */

LANEWISE_API lw_status lw_value_create_tensor(const lw_tensor* tensor, lw_value** value);
LANEWISE_API lw_status lw_value_create_sequence(const lw_tensor* const* tensors, size_t count,
                                                lw_value** value);
LANEWISE_API void lw_value_release(lw_value* value);

LANEWISE_API int lw_value_is_sequence(const lw_value* value);
/* The length of a sequence, or 1 for a tensor. */
LANEWISE_API size_t lw_value_tensor_count(const lw_value* value);
/* Gives a new handle, for the caller to release. */
LANEWISE_API lw_status lw_value_get_tensor(const lw_value* value, size_t index, lw_tensor** tensor);

/* ---- Options. Wherever they are taken, NULL means the defaults, and they are copied. */

LANEWISE_API lw_status lw_options_create(lw_options** options);
LANEWISE_API void lw_options_release(lw_options* options);
/* "baseline", "sse4", "avx2", "avx512", "neon" or "sve". */
LANEWISE_API lw_status lw_options_set_isa(lw_options* options, const char* isa);
/* "exact" or "fast". The default is that of LANEWISE_PRECISION, or else "exact". */
LANEWISE_API lw_status lw_options_set_precision(lw_options* options, const char* precision);
/* 0 for as many as the process may use. */
LANEWISE_API lw_status lw_options_set_threads(lw_options* options, size_t threads);
LANEWISE_API lw_status lw_options_set_flush_to_zero(lw_options* options, int enabled);
LANEWISE_API lw_status lw_options_set_cache_bytes(lw_options* options, size_t bytes);
LANEWISE_API lw_status lw_options_set_optimize(lw_options* options, int enabled);
/* The most bytes of weights, buffers and results. 0 for the machine's or the cgroup's memory. */
LANEWISE_API lw_status lw_options_set_memory_limit(lw_options* options, size_t bytes);
/* Whether 3 x 3 convolutions may use Winograd's method, which is faster and less exact. On unless
 * this turns it off. */
LANEWISE_API lw_status lw_options_set_winograd(lw_options* options, int enabled);
/* Whether the CPU's best ISA may use the features that refine it, such as VNNI. They change no
 * result. On unless this turns it off. */
LANEWISE_API lw_status lw_options_set_cpu_features(lw_options* options, int enabled);
/* Whether to refuse external data that a symbolic link places outside the model's folder. A model
 * in the Hugging Face cache may still link to its own repository's blobs/. Off by default. */
LANEWISE_API lw_status lw_options_set_confine_external_data(lw_options* options, int enabled);

/* Must call task(job, i) for each i below `count`, on any threads, and return when all have. */
typedef void (*lw_parallel_for)(void* host, size_t count, void (*task)(void* job, size_t index),
                                void* job);
/* The host's threads in place of lanewise's. `host` must outlive whatever uses the options. */
LANEWISE_API lw_status lw_options_set_executor(lw_options* options, lw_parallel_for parallel_for,
                                               void* host, size_t concurrency);

/* ---- Models. */

LANEWISE_API lw_status lw_session_create(const char* path, const lw_options* options,
                                         lw_session** session);
/* `folder` holds any external data, and may be NULL. */
LANEWISE_API lw_status lw_session_create_from_bytes(const void* bytes, size_t size,
                                                    const char* folder, const lw_options* options,
                                                    lw_session** session);
LANEWISE_API void lw_session_release(lw_session* session);

LANEWISE_API const char* lw_session_isa(const lw_session* session);
LANEWISE_API const char* lw_session_precision(const lw_session* session);
/* Counts the required inputs. The optional ones, which have defaults, are numbered after them. */
LANEWISE_API size_t lw_session_input_count(const lw_session* session);
LANEWISE_API size_t lw_session_optional_input_count(const lw_session* session);
LANEWISE_API size_t lw_session_output_count(const lw_session* session);
/* NULL if the index is out of range. Valid as long as the session. */
LANEWISE_API const lw_value_info* lw_session_input(const lw_session* session, size_t index);
LANEWISE_API const lw_value_info* lw_session_output(const lw_session* session, size_t index);

LANEWISE_API const char* lw_value_info_name(const lw_value_info* info);
LANEWISE_API lw_type lw_value_info_type(const lw_value_info* info);
/* The type and dimensions of a sequence are those of each of its tensors. */
LANEWISE_API int lw_value_info_is_sequence(const lw_value_info* info);
LANEWISE_API int lw_value_info_is_optional(const lw_value_info* info);
/* The rank is -1 if the model declares none, and so is the size of each dynamic dimension. */
LANEWISE_API int64_t lw_value_info_rank(const lw_value_info* info);
LANEWISE_API const int64_t* lw_value_info_dims(const lw_value_info* info);

/* Inputs and outputs go by position. An output that is NULL is set to a new tensor, for the caller
 * to release. Any other is written into, and must have the result's type and shape. */
LANEWISE_API lw_status lw_session_run(const lw_session* session, const lw_tensor* const* inputs,
                                      size_t input_count, lw_tensor** outputs, size_t output_count);
/* Like lw_session_run, but ends with LW_CANCELLED once `seconds` have passed, or once
 * is_cancelled(host) returns nonzero. Pass 0 for no deadline, and NULL for no callback. The
 * callback runs on the calling thread. */
LANEWISE_API lw_status lw_session_run_until(const lw_session* session,
                                            const lw_tensor* const* inputs, size_t input_count,
                                            lw_tensor** outputs, size_t output_count,
                                            double seconds, int (*is_cancelled)(void* host),
                                            void* host);
/* Like lw_session_run_until, for a model with sequences or optional values among its inputs or
 * outputs. Each output is set to a new value, for the caller to release, or to NULL if it is
 * absent.
 */
LANEWISE_API lw_status lw_session_run_values(const lw_session* session,
                                             const lw_value* const* inputs, size_t input_count,
                                             lw_value** outputs, size_t output_count,
                                             double seconds, int (*is_cancelled)(void* host),
                                             void* host);
/* Gives idle memory back to the system. */
LANEWISE_API void lw_session_trim(const lw_session* session);

/* ---- Single operators. */

LANEWISE_API lw_status lw_context_create(const lw_options* options, lw_context** context);
LANEWISE_API void lw_context_release(lw_context* context);
LANEWISE_API void lw_context_trim(const lw_context* context);

LANEWISE_API lw_status lw_attributes_create(lw_attributes** attributes);
LANEWISE_API void lw_attributes_release(lw_attributes* attributes);
LANEWISE_API lw_status lw_attributes_set_int(lw_attributes* attributes, const char* name,
                                             int64_t value);
LANEWISE_API lw_status lw_attributes_set_float(lw_attributes* attributes, const char* name,
                                               float value);
LANEWISE_API lw_status lw_attributes_set_string(lw_attributes* attributes, const char* name,
                                                const char* value);
LANEWISE_API lw_status lw_attributes_set_ints(lw_attributes* attributes, const char* name,
                                              const int64_t* values, size_t count);
LANEWISE_API lw_status lw_attributes_set_floats(lw_attributes* attributes, const char* name,
                                                const float* values, size_t count);
LANEWISE_API lw_status lw_attributes_set_strings(lw_attributes* attributes, const char* name,
                                                 const char* const* values, size_t count);
LANEWISE_API lw_status lw_attributes_set_tensor(lw_attributes* attributes, const char* name,
                                                const lw_tensor* value);

/* An omitted input is LW_UNDEFINED here, and NULL in a run. `attributes` may be NULL. An
 * `output_count` of 0 means the usual number, and an `opset` of 0 the newest. */
LANEWISE_API lw_status lw_operator_create(const lw_context* context, const char* name,
                                          const lw_type* input_types, size_t input_count,
                                          const lw_attributes* attributes, size_t output_count,
                                          int64_t opset, lw_operator** op);
LANEWISE_API void lw_operator_release(lw_operator* op);
/* Outputs are as in lw_session_run. */
LANEWISE_API lw_status lw_operator_run(const lw_operator* op, const lw_tensor* const* inputs,
                                       size_t input_count, lw_tensor** outputs,
                                       size_t output_count);

#ifdef __cplusplus
}
#endif

#endif /* LANEWISE_C_API_H_ */
