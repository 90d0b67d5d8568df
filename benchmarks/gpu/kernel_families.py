"""A small model for each kind of GPU kernel. An input whose name starts with w is a weight.

Inputs and weights are seeded: floats in [-1, 1), bytes of any value, and other integers below 100.
"""

from dataclasses import dataclass

# Of the relative L2 error.
LIMITS = {"fp32": 1e-4, "tf32": 5e-3, "fp16": 1e-2, "bf16": 5e-2}
EVERY_PRECISION = tuple(LIMITS)
SINGLE_AND_HALF = ("fp32", "fp16")


@dataclass(frozen=True)
class Family:
    graph: str
    precisions: tuple[str, ...] = ("fp32",)
    options: tuple[str, ...] = ()
    # The dynamic dimension n in each data set.
    sizes: tuple[int, ...] = (1,)
    # If set, it is timed with a first axis this long, beside a copy of as many bytes.
    bandwidth_rows: int = 0
    # If set, the relative L2 error may be this much even where the precision's limit is lower.
    limit: float = 0


def grouped_attention(
    heads: int, kv_heads: int, size: int, new: str, past: str, sizes: tuple[int, ...]
) -> Family:
    """GroupQueryAttention with rotary embedding, for `new` tokens after `past` ones."""
    packed, cache = (heads + 2 * kv_heads) * size, f"float[1,{kv_heads},{past},{size}]"
    rotation = f"float[{max(sizes) + 8},{size // 2}]"
    graph = f"""(float[1,{new},{packed}] x, {cache} k, {cache} v, {rotation} wcos, {rotation} wsin)
        => (y, keys, values) <float sharpness = {{2}}, int32 one = {{1}}> {{
        qkv = Mul(x, sharpness)  added = Shape<start=1, end=2>(x)  kept = Shape<start=2, end=3>(k)
        length = Add(kept, added)  total = Cast<to=6>(length)  last = Sub(total, one)
        y, keys, values = com.microsoft.GroupQueryAttention
            <num_heads={heads}, kv_num_heads={kv_heads}, do_rotary=1>
            (qkv, "", "", k, v, last, total, wcos, wsin) }}"""
    return Family(graph, SINGLE_AND_HALF, sizes=sizes)


def int4_product(dtype: str, attributes: str = "") -> Family:
    """One row takes the GEMV, and many take tiles."""
    graph = f"""({dtype}[n,1024] x, uint8[328,32,16] w, {dtype}[328,32] wscales) => (y) {{
        y = com.microsoft.MatMulNBits<K=1024, N=328, bits=4, block_size=32{attributes}>
            (x, w, wscales) }}"""
    return Family(graph, SINGLE_AND_HALF if dtype == "float" else ("fp16",), sizes=(1, 3, 70))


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
    "matmul_long": Family(
        """(float[n,384] x, float[384,192] w, float[192] wb) => (y) {
        t = MatMul(x, w)  y = Add(t, wb) }""",
        SINGLE_AND_HALF,
        sizes=(257, 256, 600),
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
    "matmul_int8_zero_points": Family(
        """(uint8[n,520] x, int8[520,136] w, uint8 zero, int8[136] wzeros) => (y) {
        y = MatMulInteger(x, w, zero, wzeros) }""",
        sizes=(130, 1, 17),
    ),
    "matmul_int4": int4_product("float"),
    "matmul_int4_half": int4_product("float16"),
    "matmul_int4_level4": int4_product("float", ", accuracy_level=4"),
    "conv": Family(
        """(float[2,3,45,45] x, float[24,3,7,7] w1, float[64,24,3,3] w2,
        float[40,64,1,1] w3) => (y) {
        a = Conv<strides=[2,2], pads=[3,3,3,3]>(x, w1)  b = Relu(a)
        c = Conv<pads=[1,1,1,1]>(b, w2)  y = Conv<strides=[2,2]>(c, w3) }""",
        EVERY_PRECISION,
    ),
    "conv_qdq": Family(
        """(uint8[2,32,15,15] x, int8[48,32,3,3] w, float[48] wscales, float[48] wb) => (y)
        <float in_scale = {0.02}, uint8 in_zero = {117}, float out_scale = {0.1},
        uint8 out_zero = {9}, float least = {0.002}> {
        spread = Exp(wscales)  scales = Mul(spread, least)
        a = DequantizeLinear(x, in_scale, in_zero)  b = DequantizeLinear<axis=0>(w, scales)
        c = Conv<pads=[1,1,1,1]>(a, b, wb)  q = QuantizeLinear(c, out_scale, out_zero)
        y = DequantizeLinear(q, out_scale, out_zero) }""",
        SINGLE_AND_HALF,
        # The few results that lie near a tie may move by a whole step.
        limit=1e-3,
    ),
    "squeeze_excite": Family(
        """(float[2,96,14,14] x, float[96,1,3,3] wd, float[4,96,1,1] w1, float[4] wb1,
        float[96,4,1,1] w2, float[96] wb2, float[24,96,1,1] w3) => (y) {
        d = Conv<group=96, pads=[1,1,1,1]>(x, wd)  s = Sigmoid(d)  a = Mul(d, s)
        mean = GlobalAveragePool(a)  h = Conv(mean, w1, wb1)  t = Sigmoid(h)  u = Mul(h, t)
        e = Conv(u, w2, wb2)  gate = Sigmoid(e)  scaled = Mul(a, gate)  y = Conv(scaled, w3) }""",
        SINGLE_AND_HALF,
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
    "attention_scaled": Family(
        """(float[1,4,200,64] q, float[1,4,64,200] k, float[1,4,200,64] v) => (y)
        <float scale = {0.5}> {
        s = MatMul(q, k)  t = Mul(s, scale)  p = Softmax(t)  y = MatMul(p, v) }""",
        ("fp32", "tf32"),
    ),
    "attention_one_query": Family(
        """(float[1,12,1,64] q, float[1,12,n,64] k, float[1,12,n,64] v) => (y) {
        t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v) }""",
        SINGLE_AND_HALF,
        sizes=(4096, 1, 67),
    ),
    "decoding_heads_64": grouped_attention(8, 2, 64, "1", "n", (2100, 0, 18)),
    "decoding_heads_256": grouped_attention(4, 1, 256, "1", "n", (1030, 5)),
    "prompt_heads_64": grouped_attention(4, 2, 64, "n", "0", (200, 7)),
    "prompt_heads_256": grouped_attention(2, 1, 256, "n", "0", (70,)),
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
    "argmax_long": Family("(float[1,151936] x) => (y) { y = ArgMax<axis=1>(x) }"),
    "cumsum_long": Family(
        "(float[1,151936] x) => (y) <int64 axis = {1}> { p = Abs(x)  y = CumSum(p, axis) }"
    ),
    "mean_of_all": Family("(float[1,3,512,512] x) => (y) { p = Abs(x)  y = ReduceMean(p) }"),
    "instance_norm_long": Family(
        """(float[1,4,131072] x, float[4] w, float[4] wb) => (y) {
        p = Exp(x)  y = InstanceNormalization(p, w, wb) }"""
    ),
    "softmax_long": Family(
        "(float[2,n] x) => (y) <float range = {8}> { s = Mul(x, range)  y = Softmax(s) }",
        sizes=(151936, 1, 4099),
    ),
    "nonzero": Family(
        "(float[320,n] x) => (y) <float cut = {0.8}> { m = Greater(x, cut)  y = NonZero(m) }",
        sizes=(640, 1),
    ),
    "topk_long": Family(
        "(float[2,50257] x) => (top, places) <int64[1] k = {40}> { top, places = TopK(x, k) }"
    ),
    "scatter_add": Family(
        """(float[100,64] x, int64[4000,64] i, float[4000,64] updates) => (y) {
        y = ScatterElements<reduction="add">(x, i, updates) }"""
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
