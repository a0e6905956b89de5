find_package(Threads REQUIRED)

add_library(ascend_model INTERFACE)
target_include_directories(ascend_model INTERFACE include)
target_compile_features(ascend_model INTERFACE cxx_std_20)
target_link_libraries(ascend_model INTERFACE Threads::Threads)
