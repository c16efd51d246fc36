# Debian's AArch64 cross compiler, with tests run under QEMU. `tools/dev test-arm` unpacks the
# libraries into LANEWISE_SYSROOT, and picks the CPU with QEMU_CPU.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LANEWISE_SYSROOT LANEWISE_DEPS_DIR)
set(CMAKE_FIND_ROOT_PATH "${LANEWISE_SYSROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(libraries "${LANEWISE_DEPS_DIR}/highway-linux-aarch64/lib:${LANEWISE_SYSROOT}/usr/lib/aarch64-linux-gnu")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,-rpath-link,${libraries}")
set(CMAKE_CROSSCOMPILING_EMULATOR
    qemu-aarch64 -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=${libraries}")
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\n" emulator_lines)
file(WRITE "${CMAKE_BINARY_DIR}/emulator" "${emulator_lines}")
