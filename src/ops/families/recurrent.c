/* Recurrent layers, their cells, and packed sequences. */
#include "ops/layers.h"

enum { LSTM, GRU, RNN_TANH, RNN_RELU };

static const struct {
    const char *onnx;
    int gate_count;
    int gates[4]; /* PyTorch's gate for each of ONNX's */
} cells[] = {
    [LSTM] = {"LSTM", 4, {0, 3, 1, 2}},
    [GRU] = {"GRU", 3, {1, 0, 2}},
    [RNN_TANH] = {"RNN", 1},
    [RNN_RELU] = {"RNN", 1},
};

/* Any but the first two may be NULL. */
typedef struct weights {
    tg_value *input, *hidden, *input_bias, *hidden_bias, *projection;
} weights;

typedef struct state {
    tg_value *hidden, *memory; /* only an LSTM has a memory */
} state;

/* Part 0 of the argument `hx` is the hidden state, and part 1 an LSTM's memory. */
static const tg_arg *state_arg(const tg_rule *rule, size_t part)
{
    if (rule->row->variant != LSTM)
        return part ? NULL : tg_rule_arg(rule, "hx");
    const tg_arg *list = tg_rule_list(rule, "hx");
    if (list->count != 2)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "hx has %zu items, but needs 2", list->count);
    return &list->items[part];
}

static void add_state_results(tg_rule *rule)
{
    for (size_t part = 0; part < 2 && state_arg(rule, part); part++)
        tg_rule_result_like(rule, tg_rule_type_of(rule, state_arg(rule, part)));
}

static state read_state(tg_lower *lower, tg_dtype dtype)
{
    return (state){tg_onnx_arg(lower, state_arg(lower->rule, 0), dtype),
                   tg_onnx_arg(lower, state_arg(lower->rule, 1), dtype)};
}

/* One step. */

static state lstm_step(tg_lower *lower, tg_value *sum, state old, tg_value *projection)
{
    tg_value **gates = tg_layer_split(lower, sum, 1, NULL, 4);
    tg_value *kept = TG_ONNX(lower, "Mul", TG_ONNX(lower, "Sigmoid", gates[1]), old.memory);
    tg_value *added = TG_ONNX(lower, "Mul", TG_ONNX(lower, "Sigmoid", gates[0]),
                              TG_ONNX(lower, "Tanh", gates[2]));
    tg_value *memory = TG_ONNX(lower, "Add", kept, added);
    tg_value *hidden =
        TG_ONNX(lower, "Mul", TG_ONNX(lower, "Sigmoid", gates[3]), TG_ONNX(lower, "Tanh", memory));
    return (state){projection ? tg_layer_linear(lower, hidden, 2, projection, NULL) : hidden,
                   memory};
}

static state gru_step(tg_lower *lower, tg_value *from_input, tg_value *from_hidden, state old)
{
    tg_value **inputs = tg_layer_split(lower, from_input, 1, NULL, 3);
    tg_value **hiddens = tg_layer_split(lower, from_hidden, 1, NULL, 3);
    tg_value *reset = TG_ONNX(lower, "Sigmoid", TG_ONNX(lower, "Add", inputs[0], hiddens[0]));
    tg_value *update = TG_ONNX(lower, "Sigmoid", TG_ONNX(lower, "Add", inputs[1], hiddens[1]));
    tg_value *fresh = TG_ONNX(lower, "Add", inputs[2], TG_ONNX(lower, "Mul", reset, hiddens[2]));
    fresh = TG_ONNX(lower, "Tanh", fresh);
    tg_value *kept = TG_ONNX(lower, "Mul", update, TG_ONNX(lower, "Sub", old.hidden, fresh));
    return (state){TG_ONNX(lower, "Add", fresh, kept)};
}

static state step(tg_lower *lower, tg_value *x, state old, const weights *w)
{
    int cell = lower->row->variant;
    tg_value *from_input = tg_layer_linear(lower, x, 2, w->input, w->input_bias);
    tg_value *from_hidden = tg_layer_linear(lower, old.hidden, 2, w->hidden, w->hidden_bias);
    if (cell == GRU)
        return gru_step(lower, from_input, from_hidden, old);
    tg_value *sum = TG_ONNX(lower, "Add", from_input, from_hidden);
    if (cell == LSTM)
        return lstm_step(lower, sum, old, w->projection);
    return (state){TG_ONNX(lower, cell == RNN_TANH ? "Tanh" : "Relu", sum)};
}

static void onnx_cell(tg_lower *lower)
{
    tg_dtype dtype = tg_onnx_result_type(lower, 0)->dtype;
    tg_layer_type(lower->rule, "input", 2, 2);
    weights w = {tg_onnx_input_as(lower, "w_ih", dtype), tg_onnx_input_as(lower, "w_hh", dtype),
                 tg_onnx_input_as(lower, "b_ih", dtype), tg_onnx_input_as(lower, "b_hh", dtype)};
    state next = step(lower, tg_onnx_input_as(lower, "input", dtype), read_state(lower, dtype), &w);
    tg_onnx_set(lower, 0, next.hidden);
    tg_onnx_set(lower, 1, next.memory);
}

/* Packed sequences. `is_present` is bool[time, batch], and true up to each sequence's length. */

static tg_value *count_present(tg_lower *lower, tg_value *is_present, int axis)
{
    return tg_onnx_reduce(lower, "ReduceSum", tg_onnx_cast(lower, is_present, TG_I64),
                          (int64_t[]){axis}, 1, false);
}

static tg_value *range_to_first(tg_lower *lower, tg_value *counts)
{
    tg_value *zero = tg_onnx_scalar(lower, TG_I64, 0);
    return TG_ONNX(lower, "Range", zero, tg_onnx_gather(lower, counts, 0, zero),
                   tg_onnx_scalar(lower, TG_I64, 1));
}

static tg_value *presence(tg_lower *lower, tg_value *batch_sizes)
{
    return TG_ONNX(lower, "Less", range_to_first(lower, batch_sizes),
                   tg_onnx_column(lower, batch_sizes, 1));
}

static tg_value *pack(tg_lower *lower, tg_value *padded, tg_value *is_present)
{
    tg_value *places = tg_onnx_move_axis(lower, TG_ONNX(lower, "NonZero", is_present), 2, 0, 1);
    return TG_ONNX(lower, "GatherND", padded, places);
}

/* [time, batch, ...], with `fill` where a sequence has ended. */
static tg_value *unpack(tg_lower *lower, tg_value *data, int rank, tg_value *batch_sizes,
                        tg_value *fill)
{
    tg_value *zero = tg_onnx_scalar(lower, TG_I64, 0);
    tg_value *starts =
        TG_ONNX_WITH(lower, "CumSum", TG_ATTRS(TG_INT("exclusive", 1)), batch_sizes, zero);
    tg_value *rows =
        TG_ONNX(lower, "Add", tg_onnx_column(lower, starts, 1), range_to_first(lower, batch_sizes));
    rows = TG_ONNX(lower, "Where", presence(lower, batch_sizes), rows,
                   tg_onnx_scalar(lower, TG_I64, -1));
    int64_t *amounts = TG_ARRAY(lower->arena, int64_t, 2 * rank);
    amounts[rank] = 1; /* one more row */
    data = TG_ONNX(lower, "Pad", data, tg_onnx_ints(lower, amounts, 2 * (size_t)rank), fill);
    return tg_onnx_gather(lower, data, 0, rows);
}

static void infer_pack(tg_rule *rule)
{
    tg_sym unknown = NULL;
    tg_rule_result_spliced(rule, tg_layer_type(rule, "input", 2, TG_MAX_RANK), 0, 2, &unknown, 1);
    tg_rule_result(rule, 1);
}

static void onnx_pack(tg_lower *lower)
{
    tg_value *x = tg_onnx_input(lower, "input"),
             *lengths = tg_onnx_input_as(lower, "lengths", TG_I64);
    if (tg_rule_flag(lower->rule, "batch_first"))
        x = tg_onnx_move_axis(lower, x, tg_rule_type(lower->rule, "input")->rank, 0, 1);
    tg_value *is_present =
        TG_ONNX(lower, "Less", tg_onnx_column(lower, range_to_first(lower, lengths), 1), lengths);
    tg_onnx_set(lower, 0, pack(lower, x, is_present));
    tg_onnx_set(lower, 1, count_present(lower, is_present, 1));
}

static tg_sym padded_length(const tg_rule *rule)
{
    return tg_sym_max(rule->ctx, tg_rule_sym(rule, "total_length"),
                      tg_layer_size(rule, "batch_sizes", 0));
}

static void infer_unpack(tg_rule *rule)
{
    tg_sym sizes[2] = {0};
    sizes[tg_rule_flag(rule, "batch_first")] = padded_length(rule);
    tg_rule_result_spliced(rule, tg_layer_type(rule, "data", 1, TG_MAX_RANK), 0, 1, sizes, 2);
    tg_rule_result(rule, 1);
}

static void onnx_unpack(tg_lower *lower)
{
    const tg_type *result = tg_onnx_result_type(lower, 0);
    tg_sym none = tg_sym_int(lower->ctx, 0);
    tg_sym more = tg_sym_sub(lower->ctx, padded_length(lower->rule),
                             tg_layer_size(lower->rule, "batch_sizes", 0));
    tg_value *batch_sizes =
        tg_onnx_pad(lower, tg_onnx_input(lower, "batch_sizes"), 1, 0, &none, &more, 1);
    tg_value *y = unpack(lower, tg_onnx_input(lower, "data"), result->rank - 1, batch_sizes,
                         tg_onnx_input_as(lower, "padding_value", result->dtype));
    if (tg_rule_flag(lower->rule, "batch_first"))
        y = tg_onnx_move_axis(lower, y, result->rank, 0, 1);
    tg_onnx_set(lower, 0, y);
    tg_onnx_set(lower, 1, count_present(lower, presence(lower, batch_sizes), 0));
}

/* Whole layers. */

typedef struct recurrence {
    int layers, directions;
    tg_dtype dtype;
    tg_sym width;         /* of the hidden state */
    tg_value *is_present; /* NULL unless the sequences are packed */
} recurrence;

static const char *sequence_name(const tg_node *node)
{
    return tg_node_arg(node, "data") ? "data" : "input";
}

static tg_sym hidden_width(const tg_rule *rule)
{
    const tg_type *hidden = tg_rule_type_of(rule, state_arg(rule, 0));
    if (hidden->rank != 3)
        tg_fail_at(rule->ctx, rule->node, TG_INVALID, "hx has rank %d, but needs rank 3",
                   hidden->rank);
    return hidden->sizes[2];
}

static void infer_layers(tg_rule *rule)
{
    const tg_type *input = tg_layer_type(rule, sequence_name(rule->node), 2, 3);
    tg_sym directions = tg_sym_int(rule->ctx, 1 + tg_rule_flag(rule, "bidirectional"));
    tg_rule_result_like(rule, input)->sizes[input->rank - 1] =
        tg_sym_mul(rule->ctx, hidden_width(rule), directions);
    add_state_results(rule);
}

static int64_t add_matrices(int64_t count, const tg_arg *arg)
{
    int64_t size = tg_layer_times(tg_layer_axis_hint(arg, 0), tg_layer_axis_hint(arg, 1));
    return size > INT64_MAX - count ? INT64_MAX : count + size;
}

/* Each element of each sequence meets each weight matrix once. */
static int64_t count_recurrence(const tg_node *node)
{
    const tg_arg *params = tg_node_arg(node, "params");
    int64_t count =
        add_matrices(add_matrices(0, tg_node_arg(node, "w_ih")), tg_node_arg(node, "w_hh"));
    for (size_t i = 0; params && params->kind == TG_ARG_LIST && i < params->count; i++)
        count = add_matrices(count, &params->items[i]);
    int64_t width = tg_layer_axis_hint(&node->args[0], -1);
    return width > 0 ? tg_layer_times(count, tg_type_numel_hint(&node->args[0].value->type) / width)
                     : 0;
}

static weights read_weights(tg_lower *lower, const recurrence *r, int layer, int direction)
{
    const tg_arg *params = tg_rule_list(lower->rule, "params");
    size_t each = params->count / (size_t)(r->layers * r->directions);
    size_t plain = tg_rule_flag(lower->rule, "has_biases") ? 4 : 2;
    if (each != plain && each != plain + 1)
        tg_onnx_decline(lower, "%zu weights for each layer and direction", each);
    const tg_arg *items = params->items + each * (size_t)(layer * r->directions + direction);
    weights w = {tg_onnx_arg(lower, &items[0], r->dtype), tg_onnx_arg(lower, &items[1], r->dtype)};
    if (plain == 4) {
        w.input_bias = tg_onnx_arg(lower, &items[2], r->dtype);
        w.hidden_bias = tg_onnx_arg(lower, &items[3], r->dtype);
    }
    if (each > plain)
        w.projection = tg_onnx_arg(lower, &items[plain], r->dtype);
    return w;
}

/* Joins `each` tensors for each direction into [directions, rows, ...], in ONNX's order of gates.
 */
static tg_value *stack_gates(tg_lower *lower, const recurrence *r, tg_value *const *parts, int each)
{
    int cell = lower->row->variant, gates = cells[cell].gate_count, count = each * r->directions;
    int64_t width = tg_rule_pin(lower->rule, r->width), at = 0;
    int64_t *rows = TG_ARRAY(lower->arena, int64_t, width * gates * count);
    for (int part = 0; part < count; part++)
        for (int gate = 0; gate < gates; gate++)
            for (int64_t i = 0; i < width; i++)
                rows[at++] = (part * gates + cells[cell].gates[gate]) * width + i;
    tg_sym sizes[] = {tg_sym_int(lower->ctx, r->directions),
                      tg_sym_int(lower->ctx, at / r->directions)};
    return tg_onnx_gather(lower, tg_onnx_concat(lower, 0, (tg_onnx_values){parts, (size_t)count}),
                          0,
                          tg_onnx_reshape(lower, tg_onnx_ints(lower, rows, (size_t)at), sizes, 2));
}

/* These two run a layer on `x`, which is [time, batch, features], and advance `*s`. */

static tg_value *layer_node(tg_lower *lower, const recurrence *r, tg_value *x, state *s,
                            const weights w[2])
{
    static const char *const relu[] = {"Relu", "Relu"};
    int cell = lower->row->variant;
    tg_onnx_attr special = cell == GRU        ? TG_INT("linear_before_reset", 1)
                           : cell == RNN_RELU ? TG_STRS("activations", relu, r->directions)
                                              : (tg_onnx_attr){0};
    tg_onnx_attrs attrs =
        TG_ATTRS(special, TG_STR("direction", r->directions == 2 ? "bidirectional" : "forward"),
                 TG_INT("hidden_size", tg_rule_pin(lower->rule, r->width)));
    tg_value *biases[] = {w[0].input_bias, w[0].hidden_bias, w[1].input_bias, w[1].hidden_bias};
    tg_value *lengths =
        r->is_present ? tg_onnx_cast(lower, count_present(lower, r->is_present, 0), TG_I32) : NULL;
    tg_onnx_values inputs = TG_VALUES(
        x, stack_gates(lower, r, (tg_value *[]){w[0].input, w[1].input}, 1),
        stack_gates(lower, r, (tg_value *[]){w[0].hidden, w[1].hidden}, 1),
        biases[0] ? stack_gates(lower, r, biases, 2) : NULL, lengths, s->hidden, s->memory);
    tg_value *outputs[3] = {0};
    tg_onnx_node_with_outputs(lower, cells[cell].onnx, attrs, inputs,
                              (tg_dtype[]){r->dtype, r->dtype, r->dtype}, outputs,
                              s->memory ? 3 : 2);
    *s = (state){outputs[1], outputs[2]};
    if (r->directions == 1)
        return tg_onnx_squeeze(lower, outputs[0], 1);
    tg_value *sizes = TG_ONNX_INTS(lower, 0, 0, 2 * tg_rule_pin(lower->rule, r->width));
    return TG_ONNX(lower, "Reshape", tg_onnx_move_axis(lower, outputs[0], 4, 1, 2), sizes);
}

static tg_region *scan_body(tg_lower *lower, const recurrence *r, const weights *w)
{
    tg_onnx_open_body(lower);
    state old = {tg_onnx_body_input(lower, r->dtype, 2)};
    if (lower->row->variant == LSTM)
        old.memory = tg_onnx_body_input(lower, r->dtype, 2);
    state next = step(lower, tg_onnx_body_input(lower, r->dtype, 2), old, w);
    if (r->is_present) {
        tg_value *is_present = tg_onnx_column(lower, tg_onnx_body_input(lower, TG_BOOL, 1), 1);
        next.hidden = TG_ONNX(lower, "Where", is_present, next.hidden, old.hidden);
        next.memory =
            old.memory ? TG_ONNX(lower, "Where", is_present, next.memory, old.memory) : NULL;
    }
    return tg_onnx_close_body(lower, old.memory ? TG_VALUES(next.hidden, next.memory, next.hidden)
                                                : TG_VALUES(next.hidden, next.hidden));
}

/* For what the nodes above cannot do: projections, and float64. */
static tg_value *layer_scan(tg_lower *lower, const recurrence *r, tg_value *x, state *s,
                            const weights w[2])
{
    size_t parts = s->memory ? 2 : 1, sequences = r->is_present ? 2 : 1,
           directions = (size_t)r->directions;
    tg_value *results[3][2];
    for (int64_t direction = 0; direction < r->directions; direction++) {
        tg_value *inputs[4], *outputs[3], *index = tg_onnx_scalar(lower, TG_I64, (double)direction);
        for (size_t i = 0; i < parts; i++)
            inputs[i] = tg_onnx_gather(lower, i ? s->memory : s->hidden, 0, index);
        inputs[parts] = x;
        inputs[parts + 1] = r->is_present;
        const int64_t ways[] = {direction, direction};
        tg_onnx_attrs attrs = TG_ATTRS(TG_GRAPH("body", scan_body(lower, r, &w[direction])),
                                       TG_INT("num_scan_inputs", (int64_t)sequences),
                                       TG_INTS("scan_input_directions", ways, sequences),
                                       TG_INTS("scan_output_directions", ways, 1));
        tg_onnx_node_with_outputs(lower, "Scan", attrs, (tg_onnx_values){inputs, parts + sequences},
                                  (tg_dtype[]){r->dtype, r->dtype, r->dtype}, outputs, parts + 1);
        for (size_t i = 0; i <= parts; i++)
            results[i][direction] =
                i < parts ? tg_onnx_unsqueeze(lower, outputs[i], 0) : outputs[i];
    }
    s->hidden = tg_onnx_concat(lower, 0, (tg_onnx_values){results[0], directions});
    s->memory =
        s->memory ? tg_onnx_concat(lower, 0, (tg_onnx_values){results[1], directions}) : NULL;
    return tg_onnx_concat(lower, 2, (tg_onnx_values){results[parts], directions});
}

static tg_value *layer_part(tg_lower *lower, const recurrence *r, tg_value *all, int layer)
{
    if (!all)
        return NULL;
    int64_t start = (int64_t)layer * r->directions;
    return tg_onnx_slice(lower, all, 0, tg_sym_int(lower->ctx, start),
                         tg_sym_int(lower->ctx, start + r->directions));
}

/* Sets the final states, and returns the last layer's outputs. */
static tg_value *run_layers(tg_lower *lower, const recurrence *r, tg_value *x)
{
    double dropout =
        tg_rule_flag(lower->rule, "train") ? tg_rule_double(lower->rule, "dropout") : 0;
    state initial = read_state(lower, r->dtype);
    tg_value **hiddens = TG_ARRAY(lower->arena, tg_value *, r->layers);
    tg_value **memories = TG_ARRAY(lower->arena, tg_value *, r->layers);
    for (int layer = 0; layer < r->layers; layer++) {
        weights w[2] = {0};
        for (int direction = 0; direction < r->directions; direction++)
            w[direction] = read_weights(lower, r, layer, direction);
        state s = {layer_part(lower, r, initial.hidden, layer),
                   layer_part(lower, r, initial.memory, layer)};
        if (layer > 0)
            x = tg_layer_dropout(lower, x, dropout, r->dtype);
        x = (w[0].projection || r->dtype == TG_F64 ? layer_scan : layer_node)(lower, r, x, &s, w);
        hiddens[layer] = s.hidden;
        memories[layer] = s.memory;
    }
    tg_onnx_set(lower, 1, tg_onnx_concat(lower, 0, (tg_onnx_values){hiddens, (size_t)r->layers}));
    if (initial.memory)
        tg_onnx_set(lower, 2,
                    tg_onnx_concat(lower, 0, (tg_onnx_values){memories, (size_t)r->layers}));
    return x;
}

static void onnx_layers(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    int64_t layers = tg_rule_int(rule, "num_layers");
    if (layers < 1 || (uint64_t)layers > tg_rule_list(rule, "params")->count)
        tg_onnx_decline(lower, "fewer weights than layers");
    recurrence r = {(int)layers, 1 + tg_rule_flag(rule, "bidirectional"),
                    tg_onnx_result_type(lower, 0)->dtype, hidden_width(rule)};
    tg_value *x = tg_onnx_input_as(lower, sequence_name(lower->node), r.dtype);
    tg_value *batch_sizes = tg_onnx_input(lower, "batch_sizes");
    if (batch_sizes) {
        r.is_present = presence(lower, batch_sizes);
        x = pack(lower, run_layers(lower, &r, unpack(lower, x, 2, batch_sizes, NULL)),
                 r.is_present);
    } else {
        int time = tg_rule_flag(rule, "batch_first");
        x = run_layers(lower, &r, tg_onnx_move_axis(lower, x, 3, time, 0));
        x = tg_onnx_move_axis(lower, x, 3, 0, time);
    }
    tg_onnx_return(lower, x);
}

static void infer_cudnn_layers(tg_rule *rule)
{
    const tg_type *input = tg_layer_type(rule, "input", 2, 3);
    tg_sym directions = tg_sym_int(rule->ctx, 1 + tg_rule_flag(rule, "bidirectional"));
    tg_rule_result_like(rule, input)->sizes[input->rank - 1] =
        tg_sym_mul(rule->ctx, directions, tg_layer_size(rule, "hx", -1));
    tg_rule_result_like(rule, tg_rule_type(rule, "hx"));
    if (tg_rule_has(rule, "cx"))
        tg_rule_result_like(rule, tg_rule_type(rule, "cx"));
    tg_rule_opaque_results(rule, rule->node->op->return_count - rule->results.count);
}

#define LAYERS(cell) infer_layers, onnx_layers, .variant = (cell), .multiply_adds = count_recurrence
#define CELL(cell)                                                                                 \
    add_state_results, onnx_cell, .variant = (cell), .multiply_adds = count_recurrence

static const tg_op_row rows[] = {
    {"aten::lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int "
     "num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, "
     "Tensor, Tensor)",
     LAYERS(LSTM)},
    {"aten::lstm.data(Tensor data, Tensor batch_sizes, Tensor[] hx, Tensor[] params, bool "
     "has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, "
     "Tensor, Tensor)",
     LAYERS(LSTM)},
    {"aten::gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
     "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
     LAYERS(GRU)},
    {"aten::gru.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, "
     "int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, Tensor)",
     LAYERS(GRU)},
    {"aten::rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int "
     "num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, "
     "Tensor)",
     LAYERS(RNN_TANH)},
    {"aten::rnn_tanh.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool "
     "has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, "
     "Tensor)",
     LAYERS(RNN_TANH)},
    {"aten::rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int "
     "num_layers, float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, "
     "Tensor)",
     LAYERS(RNN_RELU)},
    {"aten::rnn_relu.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool "
     "has_biases, int num_layers, float dropout, bool train, bool bidirectional) -> (Tensor, "
     "Tensor)",
     LAYERS(RNN_RELU)},
    {"aten::_cudnn_rnn(Tensor input, Tensor[] weight, int weight_stride0, Tensor? weight_buf, "
     "Tensor hx, Tensor? cx, int mode, SymInt hidden_size, SymInt proj_size, int num_layers, bool "
     "batch_first, float dropout, bool train, bool bidirectional, SymInt[] batch_sizes, Tensor? "
     "dropout_state) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     infer_cudnn_layers},
    {"aten::lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
     "Tensor? b_hh=None) -> (Tensor, Tensor)",
     CELL(LSTM)},
    {"aten::gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, Tensor? "
     "b_hh=None) -> Tensor",
     CELL(GRU)},
    {"aten::rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
     "Tensor? b_hh=None) -> Tensor",
     CELL(RNN_TANH)},
    {"aten::rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
     "Tensor? b_hh=None) -> Tensor",
     CELL(RNN_RELU)},
    {"aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, "
     "Tensor)",
     infer_pack, onnx_pack, TG_OP_DATA_SIZED},
    {"aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar "
     "padding_value, int total_length) -> (Tensor, Tensor)",
     infer_unpack, onnx_unpack, TG_OP_DATA_SIZED},
};

TG_FAMILY(recurrent, "Recurrent layers", rows);
