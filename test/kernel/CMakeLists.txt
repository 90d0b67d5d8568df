modelc_tests(kernel LIBRARIES modelc_kernel)
