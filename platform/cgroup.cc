#include "platform/cgroup.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace lanewise::platform {
namespace {

namespace fs = std::filesystem;

bool ListHas(const std::string& comma_separated, const std::string& item) {
  return ("," + comma_separated + ",").find("," + item + ",") != std::string::npos;
}

// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
fs::path UnescapePath(std::string text) {
  for (size_t i = 0; i + 4 <= text.size(); ++i) {
    if (text[i] != '\\') continue;
    unsigned char code = 0;
    const char* end = text.data() + i + 4;
    if (std::from_chars(end - 3, end, code, 8).ptr == end)
      text.replace(i, 4, 1, static_cast<char>(code));
  }
  return text;
}

struct Membership {
  bool v1;
  fs::path group;
};

// A controller belongs to one hierarchy: the v1 hierarchy that lists it, or else the v2 one.
std::optional<Membership> FindMembership(const fs::path& root, const std::string& controller) {
  std::optional<Membership> unified;
  std::ifstream file(root / "proc/self/cgroup");
  // Each line is "id:controllers:path", and v2 lists no controllers.
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (ListHas(controllers, controller)) return Membership{true, path};
    if (controllers.empty()) unified = Membership{false, path};
  }
  return unified;
}

// The folders of the process's group for `controller`, and of the ancestors that are mounted.
std::vector<fs::path> GroupFolders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  const std::optional<Membership> member = FindMembership(root, controller);
  if (!member) return folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  // Each line is "id parent device top mount-point [more fields] - type source options". `top` is
  // the group that appears at the mount point, which in a container is the container's own.
  for (std::string line; std::getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, mount_point, type;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(dash)) >> skipped >> type;
    const std::string options = line.substr(line.rfind(' ') + 1);
    if (member->v1 ? type != "cgroup" || !ListHas(options, controller) : type != "cgroup2")
      continue;

    const fs::path below_top = member->group.lexically_relative(UnescapePath(top));
    if (below_top.empty() || *below_top.begin() == "..") continue;  // Another group's mount.
    folders.push_back(root / UnescapePath(mount_point).relative_path());
    for (const fs::path& name : below_top) {
      if (name != ".") folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

// The number that a file starts with. 0 for a missing file, and for v2's "max".
int64_t ReadNumber(const fs::path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

// Lowers `limit` to `value`. Values of 0 and below mean that there is no limit.
void Tighten(std::optional<size_t>& limit, int64_t value) {
  if (value > 0) limit = std::min(static_cast<size_t>(value), limit.value_or(SIZE_MAX));
}

}  // namespace

std::optional<size_t> CgroupCpuLimit(const fs::path& root) {
  std::optional<size_t> limit;
  for (const fs::path& group : GroupFolders(root, "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    if (std::ifstream v2(group / "cpu.max"); v2) {
      v2 >> quota >> period;
    } else {
      quota = ReadNumber(group / "cpu.cfs_quota_us");
      period = ReadNumber(group / "cpu.cfs_period_us");
    }
    if (quota > 0 && period > 0) Tighten(limit, (quota - 1) / period + 1);
  }
  return limit;
}

std::optional<size_t> CgroupMemoryLimit(const fs::path& root) {
  std::optional<size_t> limit;
  for (const fs::path& group : GroupFolders(root, "memory")) {
    Tighten(limit, ReadNumber(group / "memory.max"));
    const int64_t v1_limit = ReadNumber(group / "memory.limit_in_bytes");
    if (v1_limit == 0) continue;
    Tighten(limit, v1_limit);
    // v1 also tells the limit of the ancestors that a container cannot see.
    std::ifstream statistics(group / "memory.stat");
    for (std::string name; statistics >> name;) {
      int64_t bytes = 0;
      if (name == "hierarchical_memory_limit" && statistics >> bytes) Tighten(limit, bytes);
    }
  }
  return limit;
}

}  // namespace lanewise::platform
