"""Prints the prefix, for CMAKE_PREFIX_PATH or a C compiler's -I."""

from modelc_compiler import PREFIX

print(PREFIX)
