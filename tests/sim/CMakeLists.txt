# The oracle is a library that has neither tfbell's headers nor its code to draw on.
file(GLOB ORACLE_SOURCES CONFIGURE_DEPENDS oracle/*.c)
add_library(sim_oracle STATIC EXCLUDE_FROM_ALL ${ORACLE_SOURCES} spell.c)

file(GLOB WORLD_SOURCES CONFIGURE_DEPENDS world/*.c)
add_executable(simulate main.c cases.c draw.c draw_rules.c draw_teams.c shrink.c ${WORLD_SOURCES})
target_link_libraries(simulate PRIVATE sim_oracle tfbell_rules)

if(TFBELL_TESTS)
  add_test(NAME simulate COMMAND simulate 1000)
  add_test(NAME simulate_cases COMMAND simulate --cases)
  set_tests_properties(simulate simulate_cases PROPERTIES TIMEOUT 300)
else()
  set_target_properties(simulate PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
