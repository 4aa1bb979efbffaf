cmake_minimum_required(VERSION 3.16)
# The version is set here alone. tests/e2e/test_version.py names the files that must repeat it.
project(tfbell VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Routes Terraform notifications to Slack, email and PagerDuty")

option(TFBELL_WERROR "Treat compiler warnings as errors" OFF)
option(TFBELL_TESTS "Build the unit tests (needs cmocka)" OFF)
set(TFBELL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TFBELL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat-security -Wno-format-truncation -Wno-unknown-warning-option
                    -fstack-protector-strong)
if(TFBELL_WERROR)
  add_compile_options(-Werror)
endif()
if(TFBELL_SANITIZE)
  add_compile_definitions(TFBELL_SANITIZED)
  add_compile_options(-fsanitize=${TFBELL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TFBELL_SANITIZE})
  # The tests start it thousands of times, and relocating the sanitizers' tables is a fifth of that.
  add_link_options(-no-pie)
elseif(CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  # Small functions in small files: inlining across them saves about a tenth of an event's CPU.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION LANGUAGES C)
endif()

if(CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT TFBELL_SANITIZE)
  # With the stack protector above, this is Debian's `hardening=+all`.
  add_compile_options(-fPIE -fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
  add_link_options(-pie LINKER:-z,relro,-z,now)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(RULES_DEPS REQUIRED IMPORTED_TARGET libcjson libpcre2-8 yaml-0.1 libcrypto libcurl)
pkg_check_modules(GATEWAY_DEPS REQUIRED IMPORTED_TARGET
                  libevent libevent_openssl hiredis libssl sqlite3)
# wslay has no pkg-config file.
find_library(WSLAY_LIBRARY wslay)
if(NOT WSLAY_LIBRARY)
  message(FATAL_ERROR "wslay was not found; Debian and Ubuntu have it as libwslay-dev")
endif()

# The decisions. This library does no I/O: of libcurl it uses only what reads and writes URLs.
file(GLOB_RECURSE RULES_SOURCES CONFIGURE_DEPENDS rules/*.c)
add_library(tfbell_rules STATIC ${RULES_SOURCES})
# A header of include/ is a module's contract; one beside its source is for the folders that share it.
target_include_directories(tfbell_rules PUBLIC include .)
target_link_libraries(tfbell_rules PUBLIC PkgConfig::RULES_DEPS)

file(GLOB_RECURSE GATEWAY_SOURCES CONFIGURE_DEPENDS gateway/*.c)
list(FILTER GATEWAY_SOURCES EXCLUDE REGEX "/gateway/main\\.c$")
add_library(tfbell_gateway STATIC ${GATEWAY_SOURCES})
target_link_libraries(tfbell_gateway PUBLIC tfbell_rules PkgConfig::GATEWAY_DEPS ${WSLAY_LIBRARY}
                      Threads::Threads)

# Lua scripts and the status page are compiled in: gateway/a/b.lua becomes `embedded_b_lua`,
# a NUL-terminated string.
file(GLOB_RECURSE EMBEDDED_FILES CONFIGURE_DEPENDS
     gateway/*.lua gateway/*.html gateway/*.css gateway/*.js)
foreach(path IN LISTS EMBEDDED_FILES)
  get_filename_component(name "${path}" NAME)
  string(MAKE_C_IDENTIFIER "embedded_${name}" symbol)
  file(READ "${path}" hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  set(generated "${PROJECT_BINARY_DIR}/embedded/${symbol}.c")
  file(GENERATE OUTPUT "${generated}" CONTENT "const char ${symbol}[] = {${bytes}0};\n")
  target_sources(tfbell_gateway PRIVATE "${generated}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
endforeach()

add_executable(tfbell gateway/main.c)
target_link_libraries(tfbell PRIVATE tfbell_gateway)
# GnuTLS can call this function of gateway/main.c only if the program exports it.
target_link_options(tfbell PRIVATE LINKER:--export-dynamic-symbol=_gnutls_global_init_skip)
include(conf/package/install.cmake)

if(EXISTS "${PROJECT_SOURCE_DIR}/tests/bench/load.c")
  add_executable(bench_load EXCLUDE_FROM_ALL tests/bench/load.c)
  target_link_libraries(bench_load PRIVATE tfbell_gateway)
endif()

if(TFBELL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(EXISTS "${PROJECT_SOURCE_DIR}/tests/sim")
  add_subdirectory(tests/sim)
endif()
