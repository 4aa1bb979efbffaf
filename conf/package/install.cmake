# What `cmake --install` installs, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)

set(here "${CMAKE_CURRENT_LIST_DIR}")
set(made "${PROJECT_BINARY_DIR}/share")
set(share "${CMAKE_INSTALL_DATADIR}")

install(TARGETS tfbell)
install(FILES conf/tfbell.yaml DESTINATION "${share}/tfbell")
install(DIRECTORY conf/examples conf/samples conf/slack DESTINATION "${share}/tfbell")
install(DIRECTORY conf/helm/tfbell/files/ DESTINATION "${share}/tfbell/prometheus")
install(DIRECTORY conf/hooks DESTINATION "${share}/tfbell" FILE_PERMISSIONS
        OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(FILES README.md LICENSE DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")

# Installs what `tfbell ARGN` prints as DIRECTORY/NAME.
function(install_output directory name)
  add_custom_command(TARGET tfbell POST_BUILD COMMAND tfbell ${ARGN} > "${made}/${name}"
                     BYPRODUCTS "${made}/${name}" VERBATIM)
  install(FILES "${made}/${name}" DESTINATION "${directory}")
endfunction()

file(MAKE_DIRECTORY "${made}")
if(NOT CMAKE_CROSSCOMPILING AND NOT TFBELL_SANITIZE)
  install_output("${CMAKE_INSTALL_MANDIR}/man1" tfbell.1 manual)
  install_output("${share}/tfbell" schema.json schema)
  install_output("${share}/bash-completion/completions" tfbell completion bash)
  install_output("${share}/zsh/site-functions" _tfbell completion zsh)
  install_output("${share}/fish/vendor_completions.d" tfbell.fish completion fish)
endif()

# The unit names the program by its path, which `--prefix` may change as late as this.
install(CODE "
  get_filename_component(bindir \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE
                         BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file(\"${here}/tfbell.service.in\" \"${made}/tfbell.service\" @ONLY)")
install(FILES "${made}/tfbell.service" DESTINATION lib/systemd/system)

# Only the package writes to /etc, since only dpkg knows not to overwrite what was edited there.
set(package_only COMPONENT debian EXCLUDE_FROM_ALL)
# The unit makes the admin token, so that nobody has to.
file(READ conf/tfbell.yaml rules)
string(REPLACE "{TFBELL_ADMIN_TOKEN}" "{file:/var/lib/tfbell/admin-token}" rules "${rules}")
file(WRITE "${made}/tfbell.yaml" "${rules}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS conf/tfbell.yaml)
install(FILES "${made}/tfbell.yaml" DESTINATION /etc/tfbell ${package_only})
install(FILES "${here}/environment" DESTINATION /etc/tfbell PERMISSIONS OWNER_READ OWNER_WRITE
        ${package_only})
set(CPACK_PACKAGE_CONTACT "Tfbell maintainers <maintainers@users.noreply.tfbell.example>"
    CACHE STRING "The package's maintainer")
string(TIMESTAMP today "%a, %d %b %Y 00:00:00 +0000" UTC)
configure_file("${here}/debian/changelog.in" "${made}/changelog" @ONLY)
install(FILES "${made}/changelog" "${here}/debian/copyright" DESTINATION "${CMAKE_INSTALL_DOCDIR}"
        ${package_only})
install(SCRIPT "${here}/debian/layout.cmake" ${package_only})

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_INSTALL_CMAKE_PROJECTS
    "${PROJECT_BINARY_DIR};tfbell;ALL;/" "${PROJECT_BINARY_DIR};tfbell;debian;/")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DESCRIPTION
    "A gateway that takes notifications from HCP Terraform, Terraform Enterprise
and their agents, matches them against a rule file, and sends what matters to
the people on call: once, and with word when it is over.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(name conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${here}/debian/${name}")
endforeach()
include(CPack)
