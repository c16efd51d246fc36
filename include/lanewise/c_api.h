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
typedef struct lw_graph lw_graph;
typedef struct lw_operator lw_operator;
typedef struct lw_operator_spec lw_operator_spec;
typedef struct lw_options lw_options;
typedef struct lw_report lw_report;
typedef struct lw_session lw_session;
typedef struct lw_tensor lw_tensor;
typedef struct lw_value lw_value;
typedef struct lw_value_info lw_value_info;

LANEWISE_API const char* lw_version(void);

/* The message of this thread's latest failure. Valid until its next one. */
LANEWISE_API const char* lw_last_error(void);
/* For a callback that fails: sets that message, and returns `status`. */
LANEWISE_API lw_status lw_fail(lw_status status, const char* message);

enum { LW_MAX_RANK = 16 };

/* Gives `bytes` of the host's memory, aligned for the type, for a kernel to write an output into.
 * It is called on the caller's thread, once for each output. NULL ends the run with
 * LW_OUT_OF_MEMORY, unless `bytes` is 0. */
typedef void* (*lw_allocate)(void* host, size_t output, lw_type type, const int64_t* dims,
                             size_t rank, size_t bytes);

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

/* A session then takes all of the above from `context`, and shares its threads, its buffers and one
 * copy of each weight with the others that do. */
LANEWISE_API lw_status lw_options_set_context(lw_options* options, const lw_context* context);

/* A host's own operator. A function that fails returns what lw_fail does. */
typedef struct lw_custom_kernel {
  /* Called once for each node. If NULL, each node's state is `host`. */
  lw_status (*prepare)(void* host, const lw_attributes* attributes, void** state);
  /* Sets each output to a new tensor, which lanewise releases. Concurrent runs call it
   * concurrently. */
  lw_status (*run)(void* state, const lw_tensor* const* inputs, size_t input_count,
                   lw_tensor** outputs, size_t output_count);
  /* Frees what `prepare` made. May be NULL. */
  void (*release)(void* state);
} lw_custom_kernel;

/* Makes the operator known to the sessions and checks that use these options. The inputs and
 * outputs whose type is LW_UNDEFINED all have one type, which may be any. */
LANEWISE_API lw_status lw_options_add_custom_operator(lw_options* options, const char* domain,
                                                      const char* name, const lw_type* input_types,
                                                      size_t input_count,
                                                      const lw_type* output_types,
                                                      size_t output_count,
                                                      const lw_custom_kernel* kernel, void* host);

/* ---- Graphs built in code. Values have names, as in ONNX. All arguments are copied. */

/* An `opset` of 0 means the newest. Other domains have version 1 unless they are imported. */
LANEWISE_API lw_status lw_graph_create(int64_t opset, lw_graph** graph);
LANEWISE_API void lw_graph_release(lw_graph* graph);
LANEWISE_API lw_status lw_graph_import(lw_graph* graph, const char* domain, int64_t version);
/* A dimension of -1 is dynamic, and a rank of -1 is open. */
LANEWISE_API lw_status lw_graph_add_input(lw_graph* graph, const char* name, lw_type type,
                                          const int64_t* dims, int64_t rank);
LANEWISE_API lw_status lw_graph_add_constant(lw_graph* graph, const char* name,
                                             const lw_tensor* tensor);
/* `domain` and `attributes` may be NULL, and so is the name of an omitted input or output. */
LANEWISE_API lw_status lw_graph_add_node(lw_graph* graph, const char* domain, const char* op_type,
                                         const char* const* inputs, size_t input_count,
                                         const char* const* outputs, size_t output_count,
                                         const lw_attributes* attributes);
LANEWISE_API lw_status lw_graph_add_output(lw_graph* graph, const char* name);

/* ---- The check before installing a model. It has no problem if a session with these options would
 * load it, and its declared shapes are within lanewise's limits. An invalid model is a failure. */

typedef enum lw_operator_class { LW_PRIMITIVE, LW_EXTENSION, LW_LACKING } lw_operator_class;

typedef struct lw_operator_use {
  const char* domain;
  const char* name;
  size_t node_count;
  /* By its name alone. A custom operator is an extension. */
  lw_operator_class operator_class;
  /* Whether a problem names one of these nodes, as for its types or its attributes. */
  int has_problem;
} lw_operator_use;

LANEWISE_API lw_status lw_check(const char* path, const lw_options* options, lw_report** report);
LANEWISE_API lw_status lw_check_bytes(const void* bytes, size_t size, const char* folder,
                                      const lw_options* options, lw_report** report);
LANEWISE_API lw_status lw_check_graph(const lw_graph* graph, const lw_options* options,
                                      lw_report** report);
LANEWISE_API void lw_report_release(lw_report* report);

/* Their strings are valid as long as the report. */
LANEWISE_API size_t lw_report_problem_count(const lw_report* report);
LANEWISE_API const char* lw_report_problem(const lw_report* report, size_t index);
LANEWISE_API size_t lw_report_operator_count(const lw_report* report);
LANEWISE_API lw_status lw_report_operator(const lw_report* report, size_t index,
                                          lw_operator_use* use);

/* ---- Models. */

LANEWISE_API lw_status lw_session_create(const char* path, const lw_options* options,
                                         lw_session** session);
/* `folder` holds any external data, and may be NULL. */
LANEWISE_API lw_status lw_session_create_from_bytes(const void* bytes, size_t size,
                                                    const char* folder, const lw_options* options,
                                                    lw_session** session);
LANEWISE_API lw_status lw_session_create_from_graph(const lw_graph* graph,
                                                    const lw_options* options,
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
/* Like lw_session_run, with each output in memory that `allocate` gives. */
LANEWISE_API lw_status lw_session_run_allocating(const lw_session* session,
                                                 const lw_tensor* const* inputs, size_t input_count,
                                                 lw_allocate allocate, void* host);
/* Like lw_session_run_until, for a model with sequences or optional values among its inputs or
 * outputs. Each output is set to a new value for the caller to release, or NULL if absent. */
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
/* The weights, buffers and results that it holds now. */
LANEWISE_API size_t lw_context_memory_bytes(const lw_context* context);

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
/* The graph as it is now, as the body of an If, a Loop or a Scan. */
LANEWISE_API lw_status lw_attributes_set_graph(lw_attributes* attributes, const char* name,
                                               const lw_graph* value);

/* These give `fallback` or NULL if the attribute is absent or of another kind. A pointer is valid
 * as long as the attribute. */
LANEWISE_API int64_t lw_attributes_get_int(const lw_attributes* attributes, const char* name,
                                           int64_t fallback);
LANEWISE_API float lw_attributes_get_float(const lw_attributes* attributes, const char* name,
                                           float fallback);
LANEWISE_API const char* lw_attributes_get_string(const lw_attributes* attributes,
                                                  const char* name);
LANEWISE_API const int64_t* lw_attributes_get_ints(const lw_attributes* attributes,
                                                   const char* name, size_t* count);
LANEWISE_API const float* lw_attributes_get_floats(const lw_attributes* attributes,
                                                   const char* name, size_t* count);
/* Gives a copy, for the caller to release. */
LANEWISE_API lw_status lw_attributes_get_tensor(const lw_attributes* attributes, const char* name,
                                                lw_tensor** tensor);

/* An omitted input is LW_UNDEFINED here, and NULL in a run. `attributes` may be NULL. An
 * `output_count` of 0 means the usual number, and an `opset` of 0 the newest. */
LANEWISE_API lw_status lw_operator_create(const lw_context* context, const char* name,
                                          const lw_type* input_types, size_t input_count,
                                          const lw_attributes* attributes, size_t output_count,
                                          int64_t opset, lw_operator** op);
LANEWISE_API void lw_operator_release(lw_operator* op);

/* A spec describes an operator with constant inputs, which are packed once, and an epilogue of
 * elementwise steps. `domain` may be NULL, and the rest is as in lw_operator_create. */
LANEWISE_API lw_status lw_operator_spec_create(const char* domain, const char* name,
                                               const lw_attributes* attributes, size_t output_count,
                                               int64_t opset, lw_operator_spec** spec);
LANEWISE_API void lw_operator_spec_release(lw_operator_spec* spec);
/* These two add the next input: of the operator, or of the last step once there is one. A run
 * passes only those that were added with a type other than LW_UNDEFINED. A constant's memory must
 * last until the operator is created. */
LANEWISE_API lw_status lw_operator_spec_add_input(lw_operator_spec* spec, lw_type type);
LANEWISE_API lw_status lw_operator_spec_add_constant(lw_operator_spec* spec,
                                                     const lw_tensor* constant);
/* A step's first input is the result so far. */
LANEWISE_API lw_status lw_operator_spec_add_step(lw_operator_spec* spec, const char* name,
                                                 const lw_attributes* attributes);
LANEWISE_API lw_status lw_operator_create_from_spec(const lw_context* context,
                                                    const lw_operator_spec* spec, lw_operator** op);

/* The caller's memory with any strides. They count elements, and NULL means dense. The type of an
 * omitted input is LW_UNDEFINED. An input's elements are only read. */
typedef struct lw_view {
  lw_type type;
  size_t rank;
  const int64_t* dims;
  const int64_t* strides;
  void* data;
} lw_view;

LANEWISE_API size_t lw_operator_output_count(const lw_operator* op);
LANEWISE_API lw_type lw_operator_output_type(const lw_operator* op, size_t index);
/* An output's shape without a run. An input's `data` may be NULL. What depends on such elements, or
 * on the computation, is -1: a dimension, or the rank. */
LANEWISE_API lw_status lw_operator_infer_shape(const lw_operator* op, const lw_view* inputs,
                                               size_t input_count, size_t output, int64_t* rank,
                                               int64_t dims[LW_MAX_RANK]);

/* Outputs are as in lw_session_run. */
LANEWISE_API lw_status lw_operator_run(const lw_operator* op, const lw_tensor* const* inputs,
                                       size_t input_count, lw_tensor** outputs,
                                       size_t output_count);
/* These two run on views, which elementwise operators, reductions, MatMul and Gemm do not copy. */
LANEWISE_API lw_status lw_operator_run_strided(const lw_operator* op, const lw_view* inputs,
                                               size_t input_count, const lw_view* outputs,
                                               size_t output_count);
LANEWISE_API lw_status lw_operator_run_allocating(const lw_operator* op, const lw_view* inputs,
                                                  size_t input_count, lw_allocate allocate,
                                                  void* host);

#ifdef __cplusplus
}
#endif

#endif /* LANEWISE_C_API_H_ */
