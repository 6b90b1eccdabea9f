# Puts the page together from the files in FOLDER, and writes it to OUTPUT as two arrays of bytes:
# what comes before the graph's JSON, and what comes after. Some compilers limit a string's length.

# The modules become one, so each comes after those that it imports.
set(script "")
foreach(module dom model order place layout colours scene viewport panel search main)
  file(READ ${FOLDER}/${module}.js text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(APPEND script "${text}")
endforeach()
file(READ ${FOLDER}/page.css style)
file(READ ${FOLDER}/page.html page)
string(REPLACE "/*STYLE*/" "${style}" page "${page}")
string(REPLACE "/*SCRIPT*/" "${script}" page "${page}")

set(mark "/*GRAPH*/")
string(FIND "${page}" "${mark}" mark_at)
string(LENGTH "${mark}" mark_length)
math(EXPR end_at "${mark_at} + ${mark_length}")
string(SUBSTRING "${page}" 0 ${mark_at} start)
string(SUBSTRING "${page}" ${end_at} -1 end)

set(source "")
foreach(part start end)
  string(HEX "${${part}}" digits)
  string(REPEAT "." 40 line)
  string(REGEX REPLACE "(${line})" "\\1\n" digits "${digits}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${digits}")
  string(APPEND source "const unsigned char tg_page_${part}[] = {\n${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
