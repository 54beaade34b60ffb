
get_property(_torchship_seen GLOBAL PROPERTY TORCHSHIP_SETTINGS SET)
if(_torchship_seen)
  return()
endif()
set_property(GLOBAL PROPERTY TORCHSHIP_SETTINGS TRUE)

if(NOT CMAKE_CXX_STANDARD OR CMAKE_CXX_STANDARD LESS TORCHSHIP_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${TORCHSHIP_CXX_STANDARD})
endif()
list(PREPEND CMAKE_PREFIX_PATH "${TORCHSHIP_TORCH_ROOT}")

if(TORCHSHIP_MINGW)
  include_directories(BEFORE "${TORCHSHIP_FILES}/mingw-guard")
else()
  # The C++ runtime has to be LibTorch's in every configuration: the two lay out std::string differently.
  if(TORCHSHIP_TORCH_IS_DEBUG)
    set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDebugDLL)
    set(_torchship_runtime /MDd)
  else()
    set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDLL)
    set(_torchship_runtime /MD)
  endif()
  set(CMAKE_MSVC_DEBUG_INFORMATION_FORMAT "")
  foreach(_config DEBUG RELEASE RELWITHDEBINFO MINSIZEREL)
    # Under old policies CMake's defaults are flags rather than settings.
    foreach(_flags CMAKE_C_FLAGS_${_config} CMAKE_CXX_FLAGS_${_config})
      string(REGEX REPLACE "[/-]MDd?" "${_torchship_runtime}" ${_flags} "${${_flags}}")
      string(REGEX REPLACE "[/-]Zi" "" ${_flags} "${${_flags}}")
    endforeach()
    foreach(_kind EXE SHARED MODULE)
      set(_flags CMAKE_${_kind}_LINKER_FLAGS_${_config})
      string(REGEX REPLACE "/INCREMENTAL(:[A-Z]+)?|/debug" "" ${_flags} "${${_flags}}")
    endforeach()
  endforeach()
endif()

foreach(_flag IN LISTS TORCHSHIP_COMPILE_FLAGS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${_flag}>")
endforeach()
add_link_options(${TORCHSHIP_LINK_FLAGS} "$<$<NOT:$<CONFIG:Debug>>:${TORCHSHIP_OPTIMISED_LINK_FLAGS}>")

# find_package() looks in this folder before any other, so a path written into the project cannot bring
# another LibTorch than the one that is bundled.
file(CONFIGURE OUTPUT "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/torch-config.cmake" @ONLY CONTENT
  [[include("${TORCHSHIP_FILES}/find-torch.cmake")]])
file(CONFIGURE OUTPUT "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/torch-config-version.cmake" @ONLY CONTENT
  [[include("${TORCHSHIP_TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake")]])
