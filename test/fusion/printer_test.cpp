// The text of a FusedProgram, one test for each kind of kernel.
#include "fusion/programs.h"

using namespace modelc;
using namespace modelc::test;

TEST_CASE("a product prints with its operands and its epilogue") {
  const Model model = parseModel(R"(
    g (float[n,8] x, float[8,4] w, float[4] wb) => (y) {
      t = MatMul(x, w)  u = Add(t, wb)  y = Relu(u) })");
  CHECK("\n" + printedAfter(model, "fuse") == R"(
  kernel y = MatMul+Add+Relu(x, w, wb)
    product (i0 < n, i1 < 4) over (r0 < 8) in float32
      lhs (float32) = x[8*i0 + r0]
      rhs (float32) = w[i1 + 4*r0]
      y[i1 + 4*i0] = max(acc + wb[i1], 0)
)");
}

TEST_CASE("a softmax prints as two reductions and a store along the row") {
  const Model model = parseModel("g (float[3,20] x) => (y) { y = Softmax(x) }");
  CHECK("\n" + printedAfter(model, "fuse") == R"(
  kernel y = Softmax(x)
    loops (i0 < 3)
      reduce (r0 < 20)
        acc0 = max(acc0, x[r0 + 20*i0]), from -inf
      reduce (r0 < 20)
        acc1 = acc1 + exp(x[r0 + 20*i0] - acc0), from 0
      for (r0 < 20)
        y[r0 + 20*i0] = exp(x[r0 + 20*i0] - acc0) * (1 / acc1)
)");
}

TEST_CASE("an attention prints as its three parts") {
  const Model model = parseModel(R"(
    g (float[5,8] q, float[8,16] k, float[16,4] v) => (y) {
      s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })");
  CHECK("\n" + printedAfter(model, "attention") == R"(
  kernel y = MatMul+Softmax+MatMul(q, k, v)
    attention
      product (i0 < 5, i1 < 16) over (r0 < 8) in float32
        lhs (float32) = q[r0 + 8*i0]
        rhs (float32) = k[16*r0 + i1]
        s[16*i0 + i1] = acc
      loops (i0 < 5)
        reduce (r0 < 16)
          acc0 = max(acc0, s[r0 + 16*i0]), from -inf
        reduce (r0 < 16)
          acc1 = acc1 + exp(s[r0 + 16*i0] - acc0), from 0
        for (r0 < 16)
          p[r0 + 16*i0] = exp(s[r0 + 16*i0] - acc0) * (1 / acc1)
      product (i0 < 5, i1 < 4) over (r0 < 16) in float32
        lhs (float32) = p[r0 + 16*i0]
        rhs (float32) = v[4*r0 + i1]
        y[i1 + 4*i0] = acc
)");
}
