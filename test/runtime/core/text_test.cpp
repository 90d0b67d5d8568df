#include "runtime/core/text.h"

#include <catch2/catch_test_macros.hpp>

#include <string>

using namespace modelc::runtime;

TEST_CASE("the formatter writes integers of any width, and leaves its arguments' braces alone") {
  const Text inner = Text().append("{}", "{}");
  CHECK(std::string(Text()
                        .append("{} {} {} {}{}", INT64_MIN, uint8_t{200}, 0, inner, Word{"abc", 2})
                        .get()) == "-9223372036854775808 200 0 {}ab");
}

TEST_CASE("the formatter drops what does not fit") {
  const std::string longText(600, 'x');
  CHECK(Text().append("{}", longText.c_str()).append("{}", 1).get() == std::string(511, 'x'));
}
