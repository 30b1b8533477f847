cmake_minimum_required(VERSION 3.28)

project(LungTexture)

# The project has no public address yet. Fill in both before submitting it to the extension catalog.
set(LUNGTEXTURE_HOMEPAGE "FILL-IN-HOMEPAGE" CACHE STRING "The repository's web page")
set(LUNGTEXTURE_RAW_URL "FILL-IN-RAW-URL" CACHE STRING "The address under which the repository's files are served")

set(EXTENSION_HOMEPAGE "${LUNGTEXTURE_HOMEPAGE}")
set(EXTENSION_CONTRIBUTORS "The LungTexture contributors")
set(EXTENSION_DESCRIPTION "Lung CT radiomics from one RECIST line: lesion, shells, IBSI features and validated models. For research use only.")
set(EXTENSION_ICONURL "${LUNGTEXTURE_RAW_URL}/Resources/LungTexture.png")
set(EXTENSION_SCREENSHOTURLS "${LUNGTEXTURE_RAW_URL}/docs/images/slicer-views.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Ship whole FOLDERS, so that no list of files can fall behind, and single FILES.
function(lungtexture_ship name)
  cmake_parse_arguments(ship "" "" "FOLDERS;FILES;OPTIONS" ${ARGN})
  list(TRANSFORM ship_FOLDERS APPEND "/*")
  file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ship_FOLDERS})
  list(FILTER resources EXCLUDE REGEX "__pycache__|/\\.")
  list(APPEND resources ${ship_FILES})
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  slicerMacroBuildScriptedModule(NAME ${name} SCRIPTS ${scripts} RESOURCES ${resources} ${ship_OPTIONS})
endfunction()

# The installer reads the engine's requirements from pyproject.toml.
lungtexture_ship(LungTextureEngine FOLDERS lungtexture FILES pyproject.toml LICENSE.txt)

add_subdirectory(SemiAutoSeg)
add_subdirectory(RadiomicsRind)
add_subdirectory(RecurrenceTexture)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
