// Reads and writes the checked-in lists of ONNX's test cases that do not pass. Each line has a
// case's name, a tab, and the reason why it is listed.
#pragma once

#include "support/files.h"

#include <map>

namespace modelc::test {

using CaseList = std::map<std::string, std::string>;

CaseList readCaseList(const Path &file);
void writeCaseList(const Path &file, const CaseList &list);

} // namespace modelc::test
