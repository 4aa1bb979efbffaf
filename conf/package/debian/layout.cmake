# Moves what Debian wants in another place or form. It runs on the staged files of the package.
set(share "$ENV{DESTDIR}/usr/share")
if(NOT EXISTS "$ENV{DESTDIR}" OR NOT EXISTS "${share}/man/man1/tfbell.1")
  message(FATAL_ERROR "A package is made by cpack, from a native build without sanitizers")
endif()

file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(REMOVE "${share}/doc/tfbell/LICENSE") # `copyright` points to Debian's copy
execute_process(COMMAND gzip -9n "${share}/man/man1/tfbell.1" "${share}/doc/tfbell/changelog"
                RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Cannot compress the man page and the changelog: ${failed}")
endif()
