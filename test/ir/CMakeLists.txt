modelc_tests(ir
  LIBRARIES modelc_ir)
