"""A small model for each kind of GPU kernel. An input whose name starts with w is a weight."""

from dataclasses import dataclass

# Of the relative L2 error.
LIMITS = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 1e-2, "bf16": 5e-2}
EVERY_PRECISION = tuple(LIMITS)


@dataclass(frozen=True)
class Family:
    graph: str
    precisions: tuple[str, ...] = ("fp32",)
    options: tuple[str, ...] = ()
    # The dynamic dimension n in each data set.
    sizes: tuple[int, ...] = (1,)
    # If set, it is timed with a first axis this long, beside a copy of as many bytes.
    bandwidth_rows: int = 0


FAMILIES = {
    "pointwise_stream": Family(
        """(float[n,1024] x, float[n,1024] y, float[1024] wb) => (z) {
        h = Add(x, wb)  s = Sigmoid(h)  t = Tanh(h)  m = Mul(s, y)  a = Add(m, t)  z = Relu(a) }""",
        sizes=(33,),
        # 768 MB, far beyond any cache.
        bandwidth_rows=1 << 16,
    ),
    "matmul": Family(
        """(float[n,264] x, float[264,1160] w, float[1160] wb) => (y) {
        t = MatMul(x, w)  u = Add(t, wb)  y = Gelu(u) }""",
        EVERY_PRECISION,
        sizes=(300, 1, 37),
    ),
    "matmul_awkward": Family(
        """(float[32,128] x, float[128,20] w, float[3,35,17] a, float[3,17,33] b) => (y, z) {
        y = MatMul(x, w)  z = MatMul(a, b) }""",
        EVERY_PRECISION,
    ),
    "matmul_split": Family(
        "(float[49,2304] x, float[2304,128] w) => (y) { t = MatMul(x, w)  y = Relu(t) }",
        EVERY_PRECISION,
    ),
    "matmul_int8": Family("(uint8[70,96] x, int8[96,40] w) => (y) { y = MatMulInteger(x, w) }"),
    "conv": Family(
        """(float[2,3,45,45] x, float[24,3,7,7] w1, float[64,24,3,3] w2,
        float[40,64,1,1] w3) => (y) {
        a = Conv<strides=[2,2], pads=[3,3,3,3]>(x, w1)  b = Relu(a)
        c = Conv<pads=[1,1,1,1]>(b, w2)  y = Conv<strides=[2,2]>(c, w3) }""",
        EVERY_PRECISION,
    ),
    "attention": Family(
        """(float[3,n,64] q, float[3,64,n] k, float[3,n,64] v, float[n,n] mask) => (y) {
        s = MatMul(q, k)  t = Add(s, mask)  p = Softmax(t)  y = MatMul(p, v) }""",
        EVERY_PRECISION,
        sizes=(128, 5, 71),
    ),
    "attention_causal": Family(
        """(float[2,90,32] q, float[2,32,90] k, float[2,90,32] v) => (y)
        <int64[2] size = {90, 90}, int64 one = {1}, float scale = {0.3}> {
        lowest = ConstantOfShape<value = float[1] {-3e38}>(size)  mask = Trilu(lowest, one)
        s = MatMul(q, k)  t = Add(s, mask)  u = Mul(t, scale)
        p = Softmax(u)  y = MatMul(p, v) }""",
        EVERY_PRECISION,
    ),
    "stored_in_half": Family(
        """(float16[70,96] x, float16[96,72] w1, float[72,40] w2) => (y, z) {
        y = MatMul(x, w1)  a = Cast<to=16>(y)  b = Cast<to=16>(w2)  c = MatMul(a, b)
        z = Cast<to=1>(c) }""",
        ("bf16",),
    ),
    "windows": Family(
        """(float[1,32,29,29] x, float[32,1,3,3] w) => (y) {
        d = Conv<group=32, pads=[1,1,1,1]>(x, w)
        y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(d) }"""
    ),
    "rows": Family(
        """(float[50,768] x, float[50,768] r, float[768] w, float[3,5001] z) => (y, p, total) {
        s = Add(x, r)  y = LayerNormalization(s, w)  p = Softmax(z)
        squares = Mul(z, z)  total = ReduceSum(squares) }"""
    ),
    "transpose": Family("(float[3,130,70] x) => (y) { y = Transpose<perm=[0,2,1]>(x) }"),
    "indices": Family(
        """(int64[40] i, float[100,64] w) => (top, places, found) <int64[1] k = {5}> {
        rows = Gather(w, i)  top, places = TopK(rows, k)  positive = Relu(top)
        found = ScatterElements<axis=1>(rows, places, positive) }"""
    ),
    "loop": Family(
        """(float[n,2,16] x, float[1,128,16] w, float[1,128,32] wr) => (y) {
        y = LSTM<hidden_size=32>(x, w, wr) }""",
        sizes=(9, 1),
    ),
    "cublas": Family(
        """(float[2,40,64] x, float[64,48] w, float[2,48,24] b) => (y) {
        t = MatMul(x, w)  u = Relu(t)  y = MatMul(u, b) }""",
        EVERY_PRECISION,
        ("--backend=cublas",),
    ),
}
