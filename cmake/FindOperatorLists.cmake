# Writes OUTPUT with a line for each OperatorList that a source file under FOLDER defines. Operators
# cannot register themselves as the program starts, since a static link would drop their files.
file(GLOB_RECURSE sources "${FOLDER}/*.cc")
set(text "")
foreach(source IN LISTS sources)
  file(READ "${source}" code)
  string(REGEX MATCHALL "OperatorList [A-Za-z0-9]+Operators" definitions "${code}")
  foreach(definition IN LISTS definitions)
    string(REPLACE "OperatorList " "" name "${definition}")
    string(APPEND text "LANEWISE_OPERATOR_LIST(${name})\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "${text}")
