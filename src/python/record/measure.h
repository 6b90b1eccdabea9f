/* Statistics of a run's tensors. Python computes them (truegraph/_capture/measuring.py); this
 * decides which are worth a pass over the elements, and gives them to their values. */
#ifndef TG_PYTHON_RECORD_MEASURE_H
#define TG_PYTHON_RECORD_MEASURE_H

#include "python/state.h"

struct py_recorder;

/* What was last measured of a value. */
typedef struct py_reading {
    tg_statistics *statistics;
    size_t writes; /* to its storage, before then */
} py_reading;

typedef struct py_measurements {
    PyObject *statistics_of;     /* NULL unless the run is measured */
    PyObject *edge_of;           /* NULL unless gradients are too */
    TG_VEC(py_reading) readings; /* by value id */
    tg_map writes;               /* how many each storage has had */
    tg_map edges; /* autograd's edge to the statistics of the tensor that it is for */
} py_measurements;

/* A tensor whose elements a node reads or writes. */
typedef struct py_operand {
    tg_value *value;
    PyObject *given, *real;
    bool is_written;
} py_operand;

typedef TG_VEC(py_operand) py_operands;

/* Of the value's present elements, which are those of `real`. */
tg_statistics *py_measure(struct py_recorder *recorder, tg_value *value, PyObject *real);

/* Before and after a node's kernel. `results` has the real object of each result. */
void py_measure_operands(struct py_recorder *recorder, const tg_node *node, py_operands operands);
void py_measure_results(struct py_recorder *recorder, tg_node *node, py_operands operands,
                        PyObject *const *results);

/* The statistics of the tensor whose gradient flows along `edge`; NULL if it is not known. */
tg_statistics *py_statistics_at_edge(const struct py_recorder *recorder, int64_t edge);

#endif
