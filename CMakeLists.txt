cmake_minimum_required(VERSION 3.18)
project(uvec CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Each PTX file of the built-in kernels becomes a string literal in modules.inc, so the addon is a single file.
file(GLOB_RECURSE ptx_files CONFIGURE_DEPENDS native/kernels/*.ptx)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ptx_files})
foreach(path ${ptx_files})
  file(READ ${path} ptx)
  string(APPEND modules "R\"ptx(${ptx})ptx\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/modules.inc CONTENT "@modules@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cc)
list(FILTER sources EXCLUDE REGEX "check_declarations")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER sources EXCLUDE REGEX "sets/avx")
endif()

add_library(uvec MODULE ${sources} ${CMAKE_JS_SRC})
set_target_properties(uvec PROPERTIES PREFIX "" SUFFIX ".node")
target_include_directories(uvec PRIVATE native ${CMAKE_BINARY_DIR}/generated)
target_include_directories(uvec SYSTEM PRIVATE ${CMAKE_JS_INC})
target_compile_options(uvec PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:$ENV{CI}>:-Werror>)
# On Arm the compiler would fuse multiplications with additions, and so change results.
target_compile_options(uvec PRIVATE -ffp-contract=off)

# Without the first, a terminated worker aborts the process. Without nodelete, the last worker's exit unloads
# the addon under its own threads.
target_compile_definitions(uvec PRIVATE NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS NAPI_CPP_EXCEPTIONS)
target_link_options(uvec PRIVATE -Wl,-z,nodelete)

find_package(Threads REQUIRED)
target_link_libraries(uvec PRIVATE Threads::Threads ${CMAKE_DL_LIBS} ${CMAKE_JS_LIB})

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
