cmake_minimum_required(VERSION 3.18)
project(uvec CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cc)
list(FILTER sources EXCLUDE REGEX "check_declarations|native/platform/.+/")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "sets/avx")
endif()

# native/platform/README.md describes the layers. The tests set UVEC_SYSTEM to Darwin on Linux.
if(NOT UVEC_SYSTEM)
  set(UVEC_SYSTEM ${CMAKE_SYSTEM_NAME})
endif()
set(layers_Linux standard posix linux)
set(layers_Darwin standard posix)
set(layers_Windows standard windows)
if(NOT layers_${UVEC_SYSTEM})
  message(FATAL_ERROR "uvec runs on Linux, macOS and Windows, and not on ${UVEC_SYSTEM}.")
endif()
set(layered)
foreach(layer ${layers_${UVEC_SYSTEM}})
  file(GLOB own CONFIGURE_DEPENDS native/platform/${layer}/*.cc)
  foreach(path ${own})
    get_filename_component(name ${path} NAME)
    list(FILTER layered EXCLUDE REGEX "/${name}$")
  endforeach()
  list(APPEND layered ${own})
endforeach()
list(APPEND sources ${layered})

# scripts/addon.js gives the folders of the two packages that hold Node's headers.
add_library(uvec SHARED ${sources})
set_target_properties(uvec PROPERTIES PREFIX "" SUFFIX ".node" LIBRARY_OUTPUT_DIRECTORY Release RUNTIME_OUTPUT_DIRECTORY Release)
target_include_directories(uvec PRIVATE native)
target_include_directories(uvec SYSTEM PRIVATE ${NODE_API_HEADERS}/include ${NODE_ADDON_API})
target_compile_options(uvec PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:$ENV{CI}>:-Werror>)
# Clang warns of each loop that it was asked to turn into vector instructions and could not.
target_compile_options(uvec PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
# On Arm the compiler would fuse multiplications with additions, and so change results.
target_compile_options(uvec PRIVATE -ffp-contract=off)

# Without the last, a terminated worker aborts the process.
target_compile_definitions(uvec PRIVATE BUILDING_NODE_EXTENSION NAPI_VERSION=8 NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)

if(WIN32)
  if(MSVC OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC" OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "On Windows, uvec is built with the clang++ of LLVM-MinGW. Put that first on the PATH.")
  endif()
  # Windows binds each import to a file when it links, so the linker needs a library that stands for node.exe.
  file(READ ${NODE_API_HEADERS}/def/node_api.def node_api)
  file(READ native/platform/windows/node_exports.def others)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS native/platform/windows/node_exports.def)
  file(WRITE ${CMAKE_BINARY_DIR}/node.def "${node_api}\n${others}")
  execute_process(COMMAND ${CMAKE_DLLTOOL} -m i386:x86-64 -d node.def -l node.lib WORKING_DIRECTORY ${CMAKE_BINARY_DIR})
  target_compile_definitions(uvec PRIVATE NOMINMAX WIN32_LEAN_AND_MEAN)
  target_link_libraries(uvec PRIVATE ${CMAKE_BINARY_DIR}/node.lib api-ms-win-core-synch-l1-2-0 -static-libstdc++ -static-libgcc)
elseif(APPLE)
  target_link_options(uvec PRIVATE "SHELL:-undefined dynamic_lookup")
else()
  find_package(Threads REQUIRED)
  target_link_libraries(uvec PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endif()

# One translation unit per folder: the standard headers are most of the compile time.
set_target_properties(uvec PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(path ${sources})
  get_filename_component(folder ${path} DIRECTORY)
  get_filename_component(folder ${folder} NAME)
  set_source_files_properties(${path} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# The instructions of `each` kernels, once for each kind of processor. The addon picks one as it loads.
set(sets native/kernels/each/sets)
set(lane_flags -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
set(avx2_flags ${lane_flags} -mavx2 -mfma -mbmi -mbmi2 -mpopcnt -mno-vzeroupper)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^(18|19|20)")
  list(APPEND avx512_flags -mevex512)  # Zig's Clang does not take this for granted
endif()
set_source_files_properties(${sets}/baseline.cc ${sets}/one_lane.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${lane_flags}")
set_source_files_properties(${sets}/avx2.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${avx2_flags}")
set_source_files_properties(${sets}/avx512.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${avx512_flags}")

# Likewise the innermost loops of operations. Only those of matrix products have anything to fuse.
set(sets native/kernels/ops/sets)
set_source_files_properties(${sets}/baseline.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "-ffp-contract=fast")
list(REMOVE_ITEM avx2_flags -mno-vzeroupper)
list(REMOVE_ITEM avx512_flags -mno-vzeroupper)
set_source_files_properties(${sets}/avx2.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${avx2_flags};-ffp-contract=fast")
set_source_files_properties(${sets}/avx512.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS "${avx512_flags};-ffp-contract=fast")
