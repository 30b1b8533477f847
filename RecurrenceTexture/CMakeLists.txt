lungtexture_ship(RecurrenceTexture FOLDERS RecurrenceTextureLib Resources FILES RecurrenceTexture.py OPTIONS WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT RecurrenceTexture.py)
endif()
