modelc_library(ir
  SOURCES
    bounds.cpp builder.cpp builder_control.cpp dlpack_types.cpp dtype.cpp expr.cpp
    expr_node.cpp expr_printer.cpp float_format.cpp graph.cpp index.cpp namesake.cpp
    op.cpp polynomial.cpp primitives.cpp printer.cpp quantized.cpp rewrite.cpp scalar.cpp
    shape.cpp size_facts.cpp tensor.cpp value.cpp verifier.cpp
  PUBLIC modelc_support dlpack::dlpack)
