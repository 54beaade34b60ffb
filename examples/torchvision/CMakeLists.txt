cmake_minimum_required(VERSION 3.24)
project(detect LANGUAGES CXX)

find_package(Torch REQUIRED)
find_package(TorchVision REQUIRED)

add_executable(detect main.cpp)
target_link_libraries(detect PRIVATE ${TORCH_LIBRARIES} TorchVision::TorchVision)
