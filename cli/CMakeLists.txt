find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(convfuse_cli ${sources})
compile_by_folder(convfuse_cli)
target_link_libraries(convfuse_cli PRIVATE convfuse_internals CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(convfuse_cli PROPERTIES OUTPUT_NAME convfuse RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS CONVFUSE_VERSION="${PROJECT_VERSION}")
# These take no time to run, and long to optimise.
set_source_files_properties(main.cpp json_lines.cpp PROPERTIES COMPILE_OPTIONS -O0)
install(TARGETS convfuse_cli)

# With these beside it, the program also runs on a machine that lacks them.
foreach(library IN ITEMS fmt::fmt yaml-cpp yaml-cpp::yaml-cpp)
  if(NOT TARGET ${library})
    continue()
  endif()
  get_target_property(type ${library} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    add_custom_command(TARGET convfuse_cli POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy_if_different
                       $<TARGET_FILE:${library}> ${PROJECT_BINARY_DIR}/$<TARGET_SONAME_FILE_NAME:${library}>)
  endif()
endforeach()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6 OUTPUT_VARIABLE standard_library
                OUTPUT_STRIP_TRAILING_WHITESPACE)
add_custom_command(TARGET convfuse_cli POST_BUILD
                   COMMAND ${CMAKE_STRIP} ${standard_library} -o ${PROJECT_BINARY_DIR}/libstdc++.so.6)
