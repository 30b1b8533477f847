lungtexture_ship(SemiAutoSeg FOLDERS SemiAutoSegLib Resources FILES SemiAutoSeg.py OPTIONS WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SemiAutoSeg.py)
endif()
