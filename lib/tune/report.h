// Puts what tuning found into words.
#pragma once

#include "tune/search.h"

namespace modelc {

/// One line: what was tried, what won, and the gain of the whole model.
std::string summaryOf(const SearchResult &result);

/// Tab-separated columns with a header, and a row for each candidate of each choice: its predicted
/// cost and, if it was measured, its time.
std::string candidateTable(const SearchResult &result);

/// One line: how many choices a tuning file made, and how many the cost model.
std::string summaryOf(const Decisions &decisions);

} // namespace modelc
