# Turns files into a string literal in embedded/NAME.inc whenever one of them changes.
function(embed name hash)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${script} ${ARGN} VERBATIM
                     COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DHASH=${hash} -DOUTPUT=${output} -P ${script})
  target_sources(convfuse PRIVATE ${output})
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/cache/*.cpp)
add_library(convfuse STATIC ${sources} $<TARGET_OBJECTS:convfuse_codegen>)
add_library(convfuse::convfuse ALIAS convfuse)
target_compile_features(convfuse PUBLIC cxx_std_23)
target_include_directories(convfuse
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/embedded ${PROJECT_BINARY_DIR}/codegen/embedded)
target_include_directories(convfuse SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(convfuse PRIVATE fmt::fmt yaml-cpp Threads::Threads ${CMAKE_DL_LIBS}
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(cuda/library.cpp PROPERTIES COMPILE_DEFINITIONS
  "CONVFUSE_NVRTC_DIR=\"${CONVFUSE_NVRTC_DIR}\";CONVFUSE_MULTIARCH=\"${CMAKE_LIBRARY_ARCHITECTURE}\"")
# Unoptimised, the reference would be too slow even for the tests.
file(GLOB reference CONFIGURE_DEPENDS reference/*.cpp)
set_source_files_properties(${reference} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Release>>:-O2>)
compile_by_folder(convfuse)

file(GLOB_RECURSE generator CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/codegen/*.?pp ${PROJECT_SOURCE_DIR}/templates/*.cuh)
embed(generator_hash ON ${generator} ${CMAKE_CURRENT_SOURCE_DIR}/compile/serialise.cpp)
file(GLOB records CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/specs/tuning/*.jsonl)
embed(tuning_records OFF ${records})

# The library with its private headers, for the command line and the tests.
add_library(convfuse_internals INTERFACE)
target_include_directories(convfuse_internals INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(convfuse_internals INTERFACE convfuse fmt::fmt yaml-cpp)
