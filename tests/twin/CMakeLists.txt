find_package(Boost REQUIRED CONFIG COMPONENTS context)

# The runner is optimised and uninstrumented in every build. It only carries the sanitizers' runtimes for the kernels.
file(GLOB runner_sources CONFIGURE_DEPENDS runner/*.cpp)
add_executable(twin_runner ${runner_sources})
compile_by_folder(twin_runner)
set_target_properties(twin_runner PROPERTIES ENABLE_EXPORTS ON)
target_include_directories(twin_runner PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(twin_runner PRIVATE -O3 -fno-sanitize=all -fno-strict-aliasing -fno-semantic-interposition)
target_link_options(twin_runner PRIVATE -Wl,--no-as-needed -fsanitize=address,undefined)
target_link_libraries(twin_runner PRIVATE Boost::context fmt::fmt ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(/main|_test)\\.cpp$")
add_library(twin STATIC ${sources})
add_dependencies(twin twin_runner)
target_link_libraries(twin PUBLIC convfuse_internals)
set_property(SOURCE twin.cpp PROPERTY COMPILE_DEFINITIONS
  TWIN_COMPILER="${CMAKE_CXX_COMPILER}"
  TWIN_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/device"
  TWIN_RUNNER="${CMAKE_CURRENT_BINARY_DIR}/twin_runner"
  TWIN_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels")

add_executable(convfuse_twin main.cpp)
target_link_libraries(convfuse_twin PRIVATE twin)
target_compile_options(convfuse_twin PRIVATE -O0)

file(GLOB tests CONFIGURE_DEPENDS *_test.cpp)
foreach(test IN LISTS tests)
  cmake_path(GET test STEM name)
  add_executable(${name} ${test})
  target_link_libraries(${name} PRIVATE twin convfuse_test_main)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
