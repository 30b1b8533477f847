lungtexture_ship(RadiomicsRind FOLDERS RadiomicsRindLib Resources FILES RadiomicsRind.py OPTIONS WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT RadiomicsRind.py)
endif()
