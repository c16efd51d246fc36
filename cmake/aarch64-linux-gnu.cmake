# Debian's AArch64 cross compiler, with tests run under QEMU. `tools/dev test-arm` picks the CPU with
# QEMU_CPU.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L "${CMAKE_FIND_ROOT_PATH}")
# tools/devtools/emulation.py reads the emulator's command from this file, an argument on each line.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "\n" emulator_lines)
file(WRITE "${CMAKE_BINARY_DIR}/emulator" "${emulator_lines}")
