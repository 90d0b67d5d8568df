// RNN, GRU and LSTM. Each direction multiplies the whole input sequence by its weights at once,
// which leaves only the recurrent product inside the loop.
#include "onnx/ops/standard/recurrent.h"

#include "onnx/import/axes.h"
#include "onnx/import/operators.h"
#include "onnx/ops/standard/formulas.h"
#include "support/text.h"

#include <algorithm>
#include <cctype>

namespace modelc {
namespace {

/// The positions of the inputs.
enum Input : uint8_t { X, W, R, Bias, Lengths, InitialHidden, InitialCell, Peepholes };

using Activation = std::function<Expr(const Expr &)>;

/// Hands out activation_alpha or activation_beta, in order, to the activations that take one.
class Parameters {
public:
  Parameters(const OpContext &op, std::string_view name)
      : values(op.findAttr<Reals>(name).value_or(Reals{})) {}
  double next(double fallback) { return used < values.size() ? values[used++] : fallback; }

private:
  Reals values;
  size_t used = 0;
};

Activation makeActivation(std::string name, Parameters &alphas, Parameters &betas) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "sigmoid")
    return sigmoid;
  if (name == "tanh")
    return [](const Expr &x) { return tanh(x); };
  if (name == "relu")
    return relu;
  if (name == "softsign")
    return softsign;
  if (name == "softplus")
    return softplus;
  if (name == "leakyrelu")
    return std::bind_back(leakyRelu, alphas.next(0.01));
  if (name == "thresholdedrelu")
    return std::bind_back(thresholdedRelu, alphas.next(1));
  if (name == "elu")
    return std::bind_back(elu, alphas.next(1));
  if (name == "hardsigmoid")
    return std::bind_back(hardSigmoid, alphas.next(0.2), betas.next(0.5));
  if (name == "affine")
    return [a = alphas.next(1), b = betas.next(0)](const Expr &x) { return x * a + b; };
  if (name == "scaledtanh")
    return [a = alphas.next(1), b = betas.next(1)](const Expr &x) { return tanh(x * b) * a; };
  throw modelError("there is no activation '{}'", printable(name));
}

/// What the three operators have in common, given how many gates and states each has.
class Layer {
public:
  /// One direction at one time. Indices are [batch, hidden unit].
  class TimeStep;
  /// Returns the next states, the hidden one first.
  using Cell = Values (*)(const TimeStep &, const Values &states);

  Layer(OpContext &op, int64_t gates, size_t stateCount, const Strings &defaultActivations,
        WeightProduct multiply = {})
      : op(op), multiply(std::move(multiply)), x(op.inputOfRank(X, 3)),
        isBatchFirst(op.flag("layout")),
        direction(op.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1), gates(gates), stateCount(stateCount),
        length(x.shape()[isBatchFirst]), batch(x.shape()[!isBatchFirst]),
        hidden(op.inputOfRank(R, 3).shape()[this->multiply ? 1 : 2]) {
    if (const auto stated = op.findAttr<int64_t>("hidden_size"))
      op.require(equal(hidden, *stated), "hidden_size is {}, but the weights have {}", *stated,
                 hidden);
    op.inputOfShape(W, weightShape(x.shape()[2]), "weight");
    op.inputOfShape(R, weightShape(hidden), "recurrent weight");
    op.inputOfShape(Bias, {directions, 2 * gates * hidden}, "bias");
    op.inputOfShape(Lengths, {batch}, "list of lengths");
    op.inputOfShape(InitialHidden, inLayout(directions, batch, hidden), "initial state");
    op.inputOfShape(InitialCell, inLayout(directions, batch, hidden), "initial state");
    op.inputOfShape(Peepholes, {directions, 3 * hidden}, "peephole weight");
    readActivations(defaultActivations);
  }

  /// The node's outputs: the hidden state at every time, then each last state.
  Values run(Cell cell) {
    std::vector<Values> parts(1 + stateCount);
    for (int64_t pass = 0; pass < directions; ++pass) {
      const Builder::LoopValues results = runPass(pass, cell);
      if (op.wantsOutput(0))
        parts[0].push_back(history(pass, results.stacks[0]));
      for (size_t i = 0; i < stateCount; ++i)
        parts[1 + i].push_back(lastState(results.states[i]));
    }
    Values outputs(parts.size());
    for (size_t i = 0; i < parts.size(); ++i)
      if (op.wantsOutput(i))
        outputs[i] =
            directions == 1 ? parts[i][0] : op.concatenate(parts[i], isBatchFirst + (i == 0));
    return outputs;
  }

private:
  void readActivations(const Strings &defaults) {
    const Strings names = op.findAttr<Strings>("activations")
                              .value_or(directions == 1 ? defaults : concat(defaults, defaults));
    op.require(names.size() >= defaults.size() * directions, "it needs {} activations, not {}",
               defaults.size() * directions, names.size());
    Parameters alphas(op, "activation_alpha"), betas(op, "activation_beta");
    activations.resize(directions);
    for (size_t i = 0; i < defaults.size() * directions; ++i)
      activations[i / defaults.size()].push_back(makeActivation(names[i], alphas, betas));
  }

  Shape weightShape(const Expr &kExtent) const {
    return multiply ? Shape{directions, kExtent, gates * hidden}
                    : Shape{directions, gates * hidden, kExtent};
  }

  /// Orders the axes of the input or of a state: `outer` is the time or the direction.
  Exprs inLayout(const Expr &outer, const Expr &sample, const Expr &unit) const {
    return isBatchFirst ? Exprs{sample, outer, unit} : Exprs{outer, sample, unit};
  }

  /// Converts a trip of the loop to a time, and back.
  Expr timeOf(int64_t pass, const Expr &trip) const {
    return pass == 1 || direction == "reverse" ? length - 1 - trip : trip;
  }

  Expr isActive(const Expr &time, const Expr &sample) const {
    return op.hasInput(Lengths) ? time < cast(DType::Index, op.input(Lengths)({sample})) : true;
  }

  Expr optionalElement(size_t input, const Indices &at) const {
    return widen(op.hasInput(input) ? op.input(input)(at) : cast(x.dtype(), 0));
  }

  /// The input's share of every gate at every time, with the biases.
  Value project(int64_t pass) {
    Value products = multiply ? multiply(x, W, pass)
                              : op.matMul(
                                    {length, batch, gates * hidden}, {op.input(W).shape()[2]},
                                    [&](const Indices &at, const Indices &k) {
                                      return x(inLayout(at[0], at[1], k[0]));
                                    },
                                    [&](const Indices &at, const Indices &k) {
                                      return op.input(W)({pass, at[2], k[0]});
                                    });
    if (!op.hasInput(Bias))
      return products;
    // This kind of GRU scales the last gate's recurrent bias, so it cannot be added yet.
    const Expr summed = (gates - op.flag("linear_before_reset")) * hidden;
    return op.map(products.shape(), [&](const Indices &at) {
      const Expr recurrent = optionalElement(Bias, {pass, gates * hidden + at[2]});
      return products(at) +
             (optionalElement(Bias, {pass, at[2]}) + select(at[2] < summed, recurrent, 0));
    });
  }

  Builder::LoopValues runPass(int64_t pass, Cell cell);

  Value history(int64_t pass, const Value &stack) {
    const Shape shape =
        isBatchFirst ? Shape{batch, length, 1, hidden} : Shape{length, 1, batch, hidden};
    return op.map(shape, [&](const Indices &at) {
      const Expr &time = at[isBatchFirst], &sample = at[isBatchFirst ? 0 : 2];
      const Expr state = stack({timeOf(pass, time), sample, at[3]});
      return cast(x.dtype(), select(isActive(time, sample), state, 0));
    });
  }

  /// The last state of an empty sequence is 0, as in ONNX Runtime, whatever its initial state.
  Value lastState(const Value &state) {
    return op.map(inLayout(1, batch, hidden), [&](const Indices &at) {
      const Expr &sample = at[!isBatchFirst];
      return cast(x.dtype(), select((length > 0) & isActive(0, sample), state({sample, at[2]}), 0));
    });
  }

  OpContext &op;
  /// If set, it replaces the plain products with W and R.
  WeightProduct multiply;
  Value x;
  bool isBatchFirst;
  std::string direction;
  int64_t directions, gates;
  size_t stateCount;
  Expr length, batch, hidden;
  std::vector<std::vector<Activation>> activations;
};

class Layer::TimeStep {
public:
  TimeStep(const Layer &layer, int64_t pass, Expr time, Value projected)
      : op(layer.op), layer(layer), pass(pass), time(std::move(time)),
        projected(std::move(projected)) {}

  /// `state` times the recurrent weights of `count` gates, starting with `first`.
  Value recur(const Value &state, int64_t first, int64_t count) const {
    if (layer.multiply)
      return layer.multiply(state, R, pass);
    return op.matMul(
        {layer.batch, count * layer.hidden}, {layer.hidden},
        [&](const Indices &at, const Indices &k) { return state({at[0], k[0]}); },
        [&](const Indices &at, const Indices &k) {
          return op.input(R)({pass, column(first, at), k[0]});
        });
  }

  Expr column(int64_t gate, const Indices &at) const { return gate * layer.hidden + at[1]; }
  Expr fromInput(int64_t gate, const Indices &at) const {
    return projected({time, at[0], column(gate, at)});
  }
  /// A gate before its activation, given what recur() made for the gates from 0 on.
  Expr gate(int64_t number, const Value &recurred, const Indices &at) const {
    return fromInput(number, at) + recurred({at[0], column(number, at)});
  }
  /// An element of the Bias or Peepholes.
  Expr weight(Input input, int64_t gate, const Indices &at) const {
    return layer.optionalElement(input, {pass, column(gate, at)});
  }

  const Activation &activation(size_t number) const { return layer.activations[pass][number]; }
  /// Clips a gate, if the node asks for that, and applies an activation.
  Expr activate(size_t number, const Expr &x) const {
    const std::optional<double> limit = op.findAttr<double>("clip");
    return activation(number)(limit ? clamp(x, -*limit, *limit) : x);
  }

  /// The state after this time step. It stays as it was for a sequence that has ended.
  Value update(const Value &state, const Builder::Element &next) const {
    return op.map(state.shape(), [&](const Indices &at) {
      return select(layer.isActive(time, at[0]), next(at), state(at));
    });
  }

  OpContext &op;

private:
  const Layer &layer;
  int64_t pass;
  Expr time;
  Value projected;
};

Builder::LoopValues Layer::runPass(int64_t pass, Cell cell) {
  Values initial;
  for (size_t i = 0; i < stateCount; ++i)
    initial.push_back(op.map({batch, hidden}, [&](const Indices &at) {
      return optionalElement(InitialHidden + i, inLayout(pass, at[0], at[1]));
    }));
  const Value projected = project(pass);
  return op.loop(length, initial, [&](const Expr &trip, const Values &states) {
    const Values next = cell(TimeStep(*this, pass, timeOf(pass, trip), projected), states);
    return Builder::LoopValues{next, op.wantsOutput(0) ? Values{next[0]} : Values{}};
  });
}

Values simpleCell(const Layer::TimeStep &step, const Values &states) {
  const Value recurred = step.recur(states[0], 0, 1);
  return {step.update(
      states[0], [&](const Indices &at) { return step.activate(0, step.gate(0, recurred, at)); })};
}

Values gruCell(const Layer::TimeStep &step, const Values &states) {
  enum Gate : uint8_t { Update, Reset, Candidate, Count };
  const Value &hidden = states[0];
  const bool resetsLast = step.op.flag("linear_before_reset");
  const Value recurred = step.recur(hidden, 0, resetsLast ? Count : Candidate);
  const auto gate = [&](Gate number, const Indices &at) {
    return step.activate(0, step.gate(number, recurred, at));
  };
  Value afterReset;
  if (!resetsLast) {
    const auto reset = [&](const Indices &at) { return gate(Reset, at) * hidden(at); };
    afterReset = step.recur(step.op.map(hidden.shape(), reset), Candidate, 1);
  }
  return {step.update(hidden, [&](const Indices &at) {
    const Expr memory = resetsLast
                            ? gate(Reset, at) * (recurred({at[0], step.column(Candidate, at)}) +
                                                 step.weight(Bias, Count + Candidate, at))
                            : afterReset(at);
    const Expr candidate = step.activate(1, step.fromInput(Candidate, at) + memory);
    return (1 - gate(Update, at)) * candidate + gate(Update, at) * hidden(at);
  })};
}

Values lstmCell(const Layer::TimeStep &step, const Values &states) {
  enum Gate : uint8_t { In, Out, Forget, Candidate, Count };
  const Value recurred = step.recur(states[0], 0, Count);
  const auto gate = [&](Gate number, const Value &cell, const Indices &at) {
    const Expr sum = step.gate(number, recurred, at);
    return step.activate(
        0, step.op.hasInput(Peepholes) ? sum + step.weight(Peepholes, number, at) * cell(at) : sum);
  };
  const Value cell = step.update(states[1], [&](const Indices &at) {
    const Expr in = gate(In, states[1], at);
    const Expr forget = step.op.flag("input_forget") ? 1 - in : gate(Forget, states[1], at);
    return forget * states[1](at) + in * step.activate(1, step.gate(Candidate, recurred, at));
  });
  const Value hidden = step.update(states[0], [&](const Indices &at) {
    return gate(Out, cell, at) * step.activation(2)(cell(at));
  });
  return {hidden, cell};
}

Values importRNN(OpContext &op) { return Layer(op, 1, 1, {"Tanh"}).run(simpleCell); }
Values importGRU(OpContext &op) { return Layer(op, 3, 1, {"Sigmoid", "Tanh"}).run(gruCell); }

Values lstm(OpContext &op, const WeightProduct &multiply) {
  return Layer(op, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, multiply).run(lstmCell);
}
Values importLSTM(OpContext &op) { return lstm(op, {}); }

} // namespace

Values lstmWithTransposedWeights(OpContext &op, const WeightProduct &multiply) {
  return lstm(op, multiply);
}

Operators recurrentOperators() {
  return {{"GRU", importGRU}, {"LSTM", importLSTM}, {"RNN", importRNN}};
}

} // namespace modelc
