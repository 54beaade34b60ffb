cmake_minimum_required(VERSION 3.18)
project(timer LANGUAGES CXX)

find_package(Torch REQUIRED)
add_executable(timer main.cpp)
target_link_libraries(timer PRIVATE ${TORCH_LIBRARIES})
