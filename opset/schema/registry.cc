#include "opset/schema/registry.h"

#include <algorithm>
#include <bit>
#include <map>
#include <stdexcept>
#include <vector>

#include "lanewise/opset.h"
#include "lanewise/proto_util.h"
#include "lanewise/version.h"
#include "opset/onnx/elementwise/elementwise_node.h"
#include "opset/onnx/type_histories.h"

namespace lanewise {

// The build writes this file, with a line for each OperatorList that it finds under opset/.
#define LANEWISE_OPERATOR_LIST(name) OperatorList name();
#include "operator_lists.inc"
#undef LANEWISE_OPERATOR_LIST

namespace {

// The members and the order of these two lists are promised to users.
constexpr std::string_view kPrimitiveNames[] = {
    "Add",        "Sub",       "Mul",       "Div",       "Neg",       "Abs",
    "Sqrt",       "Pow",       "Exp",       "Log",       "MatMul",    "ReduceSum",
    "ReduceMean", "ReduceMax", "ReduceMin", "Reshape",   "Transpose", "Concat",
    "Slice",      "Split",     "Squeeze",   "Unsqueeze", "Identity",  "Cast",
    "Equal",      "Greater",   "Less",      "Where",     "Constant",  "Gather"};
constexpr std::string_view kExtensionNames[] = {
    "Relu", "Sigmoid", "Tanh",  "Softmax", "LeakyRelu",        "Gelu",
    "Dot",  "Gemm",    "Zeros", "Ones",    "GlobalAveragePool"};

constexpr auto kRevisions = [] {
  std::array<TypeHistory::Revision, std::size(kSchemaRevisions)> revisions{};
  for (size_t i = 0; i < revisions.size(); ++i) {
    revisions[i].since = kSchemaRevisions[i].since;
    for (uint32_t left = kSchemaRevisions[i].type_bits; left != 0; left &= left - 1)
      revisions[i].types = revisions[i].types | TypeSet{ElementType{std::countr_zero(left)}};
  }
  return revisions;
}();

OperatorDefinition WithSchemaTypes(OperatorDefinition op) {
  const auto rows =
      std::ranges::equal_range(kSchemaRevisions, op.declaration.name, {}, &SchemaRevision::name);
  if (op.domain.empty() && !rows.empty()) {
    const auto first = static_cast<size_t>(rows.begin() - kSchemaRevisions);
    op.declaration.types = TypeHistory::ViewOf(std::span(kRevisions).subspan(first, rows.size()),
                                               op.declaration.types.newest());
  }
  return op;
}

class Registry {
 public:
  // Never destroyed, since other threads may still run when the process exits.
  static const Registry& Get() {
    static const Registry* const kRegistry = new Registry();
    return *kRegistry;
  }

  const OperatorDefinition* Find(std::string_view domain, std::string_view name) const {
    const auto found = by_name_.find({domain, name});
    return found == by_name_.end() ? nullptr : &found->second;
  }
  std::span<const OperatorDefinition* const> listed() const { return listed_; }
  // `primitive`, `extension`, `standard`, `microsoft`.
  std::span<const OpsetDeclaration> opsets() const { return opsets_; }

 private:
  Registry() {
#define LANEWISE_OPERATOR_LIST(name) \
  for (const OperatorDefinition& op : name()) Add(op);
#include "operator_lists.inc"
#undef LANEWISE_OPERATOR_LIST
    // An elementwise row without a definition of its own is just its kernel.
    for (const ElementwiseRow& row : rows::kAll) {
      if (!row.internal && Find("", row.name) == nullptr) Add(DefinitionOfRow(row));
    }
    declarations_.reserve(by_name_.size());
    for (const std::string_view name : kPrimitiveNames) List(*Find("", name));
    CloseOpset("primitive", kOnnxDomain, kOnnxVersion);
    for (const std::string_view name : kExtensionNames) List(*Find("", name));
    CloseOpset("extension", kExtensionDomain, kExtensionVersion);
    ListTheRestOf("");
    CloseOpset("standard", kStandardDomain, kStandardVersion);
    ListTheRestOf(kMicrosoftDomain);
    CloseOpset("microsoft", kMicrosoftDomain, 1);
  }

  void Add(const OperatorDefinition& op) {
    if (!by_name_.emplace(std::pair(op.domain, op.declaration.name), WithSchemaTypes(op)).second)
      throw std::logic_error(Text("the operator ", op.declaration.name, " is defined twice"));
  }

  void List(const OperatorDefinition& op) {
    listed_.push_back(&op);
    declarations_.push_back(op.declaration);
  }

  void ListTheRestOf(std::string_view domain) {
    for (const auto& [key, op] : by_name_) {
      if (op.domain == domain && std::ranges::find(listed_, &op) == listed_.end()) List(op);
    }
  }

  // Makes an opset of the operators that have been listed since the last one.
  void CloseOpset(std::string_view name, std::string_view domain, int64_t version) {
    opsets_.push_back({name, domain, version, std::span(declarations_).subspan(in_opsets_)});
    in_opsets_ = declarations_.size();
  }

  std::map<std::pair<std::string_view, std::string_view>, OperatorDefinition> by_name_;
  std::vector<const OperatorDefinition*> listed_;
  std::vector<OperatorDeclaration> declarations_;
  std::vector<OpsetDeclaration> opsets_;
  size_t in_opsets_ = 0;
};

}  // namespace

// init_priority initialises these before the static objects of a host that links statically.
// NOLINTBEGIN(bugprone-throwing-static-initialization)
[[gnu::init_priority(101)]] const OpsetDeclaration kOnnxV1Opset = Registry::Get().opsets()[0];
[[gnu::init_priority(101)]] const OpsetDeclaration kExtensionOpset = Registry::Get().opsets()[1];
[[gnu::init_priority(101)]] const OpsetDeclaration kStandardOpset = Registry::Get().opsets()[2];
[[gnu::init_priority(101)]] const std::span<const OperatorDeclaration> kPrimitiveOps =
    kOnnxV1Opset.ops;
[[gnu::init_priority(101)]] const std::span<const OperatorDeclaration> kExtensionOps =
    kExtensionOpset.ops;
[[gnu::init_priority(101)]] const std::span<const OperatorDeclaration> kStandardOps =
    kStandardOpset.ops;
// NOLINTEND(bugprone-throwing-static-initialization)

std::span<const OperatorDefinition* const> AllOperators() { return Registry::Get().listed(); }

std::span<const OpsetDeclaration> ExtensionOpsets() { return Registry::Get().opsets().subspan(1); }

const OperatorDefinition* FindOperator(std::string_view domain, std::string_view name) {
  return domain == kFusedDomain ? nullptr : Registry::Get().Find(NormalizeDomain(domain), name);
}

bool IsStandardOperator(std::string_view domain, std::string_view name) {
  if (!NormalizeDomain(domain).empty()) return domain.starts_with("ai.onnx.");
  return std::ranges::binary_search(kSchemaRevisions, name, {}, &SchemaRevision::name);
}

std::string AbsenceOf(std::string_view domain, std::string_view name) {
  const std::string subject =
      Text("operator ", Quoted(name), domain.empty() ? "" : " of domain " + Quoted(domain));
  if (IsStandardOperator(domain, name))
    return Text("unsupported ", subject, ", which is standard, but which lanewise lacks");
  if (!domain.empty()) return Text("unknown or unsupported ", subject);
  return Text("unknown and unsupported ", subject, ", which is in no ONNX opset up to ",
              kNewestOnnxOpset);
}

const OperatorDefinition& FusedOperator(std::string_view name) {
  return *Registry::Get().Find(kFusedDomain, name);
}

std::string VersionProblem(const OperatorDefinition& definition, int64_t version) {
  const OperatorDeclaration& declaration = definition.declaration;
  if (definition.domain.empty() && version > kNewestOnnxOpset) {
    return Text("unsupported opset ", version, ": the newest that lanewise knows is ",
                kNewestOnnxOpset);
  }
  if (version >= declaration.since()) return "";
  return Text("unsupported opset ", version, " for ", declaration.name, ", which needs ",
              declaration.since(), " or later");
}

}  // namespace lanewise
