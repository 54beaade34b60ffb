
get_property(_torchship_seen GLOBAL PROPERTY TORCHSHIP_SETTINGS SET)
if(_torchship_seen)
  return()
endif()
set_property(GLOBAL PROPERTY TORCHSHIP_SETTINGS TRUE)

if(NOT CMAKE_CXX_STANDARD OR CMAKE_CXX_STANDARD LESS TORCHSHIP_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD ${TORCHSHIP_CXX_STANDARD})
endif()
list(PREPEND CMAKE_PREFIX_PATH "${TORCHSHIP_TORCH_ROOT}")

if(NOT DEFINED CMAKE_CXX_SCAN_FOR_MODULES)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # C++20 would have torch's headers read twice
endif()

if(MINGW OR CMAKE_CXX_COMPILER MATCHES "mingw32")
  set(TORCHSHIP_STYLE MINGW)
  list(TRANSFORM TORCHSHIP_SYSTEM_LIBRARIES PREPEND -l)
  include_directories(BEFORE "${TORCHSHIP_FILES}/mingw-guard")
else()
  set(TORCHSHIP_STYLE MSVC)
  list(TRANSFORM TORCHSHIP_SYSTEM_LIBRARIES APPEND .lib)
  # The C++ runtime has to be LibTorch's in every configuration: the two lay out std::string differently.
  if(TORCHSHIP_TORCH_IS_DEBUG)
    set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreadedDebugDLL)
    set(_torchship_runtime /MDd)
    include_directories(BEFORE "${TORCHSHIP_FILES}/python-guard")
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

foreach(_flag IN LISTS TORCHSHIP_${TORCHSHIP_STYLE}_COMPILE)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${_flag}>")
endforeach()
add_link_options(${TORCHSHIP_${TORCHSHIP_STYLE}_LINK}
  "$<$<NOT:$<CONFIG:Debug>>:${TORCHSHIP_${TORCHSHIP_STYLE}_LINK_OPTIMISED}>")

list(JOIN TORCHSHIP_SYSTEM_LIBRARIES " " _torchship_libraries)
set(_torchship_launcher "${TORCHSHIP_PYTHON}" -P -m torchship.cli.launcher)
foreach(_language C CXX)
  string(APPEND CMAKE_${_language}_STANDARD_LIBRARIES " ${_torchship_libraries}")
  if(TORCHSHIP_LAUNCHER)
    set(CMAKE_${_language}_COMPILER_LAUNCHER "${TORCHSHIP_LAUNCHER}")
  endif()
  if(TORCHSHIP_KEEP_OPERATORS AND NOT CMAKE_${_language}_LINKER_LAUNCHER)
    set(CMAKE_${_language}_LINKER_LAUNCHER ${_torchship_launcher} link "${TORCHSHIP_FILES}/launcher.json")
  endif()
endforeach()
# A compiler cache cannot keep what uses a precompiled header, so it is one or the other.
if(TORCHSHIP_PRECOMPILED AND TORCHSHIP_STYLE STREQUAL "MSVC" AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${_torchship_launcher} compile "${TORCHSHIP_FILES}/launcher.json")
  add_link_options("/LIBPATH:${TORCHSHIP_PRECOMPILED}")
endif()

# find_package() looks in this folder before any other, so a path written into the project cannot bring
# another LibTorch than the one that is bundled.
file(CONFIGURE OUTPUT "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/torch-config.cmake" @ONLY CONTENT
  [[include("${TORCHSHIP_FILES}/find-torch.cmake")]])
file(CONFIGURE OUTPUT "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/torch-config-version.cmake" @ONLY CONTENT
  [[include("${TORCHSHIP_TORCH_ROOT}/share/cmake/Torch/TorchConfigVersion.cmake")]])
if(TORCHSHIP_VISION_DLL)
  file(CONFIGURE OUTPUT "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/torchvision-config.cmake" @ONLY CONTENT
    [[include("${TORCHSHIP_FILES}/find-torchvision.cmake")]])
endif()
