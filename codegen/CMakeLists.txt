file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# Each templates/NAME.cuh becomes a string literal in templates/NAME.inc.
file(GLOB templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*.cuh)
foreach(template IN LISTS templates)
  cmake_path(GET template STEM name)
  file(READ ${template} text)
  file(CONFIGURE OUTPUT embedded/templates/${name}.inc CONTENT "R\"cuda(@text@)cuda\"\n" @ONLY)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})

add_library(convfuse_codegen OBJECT ${sources})
target_include_directories(convfuse_codegen PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include
                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(convfuse_codegen PUBLIC fmt::fmt yaml-cpp)
compile_by_folder(convfuse_codegen)
