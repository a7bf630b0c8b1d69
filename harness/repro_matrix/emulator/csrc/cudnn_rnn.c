/* cuDNN's recurrent networks. Callers pack their weights into one buffer, and ask where each belongs.
 * It holds every layer's matrices, then every layer's biases. */
#include "cudnn.h"

typedef enum { RELU, TANH, LSTM, GRU } Cell;
enum { LINEAR_INPUT = 0, DOUBLE_BIAS = 2, PROJECTION_ID = 8, SCRATCH_SIZE = 256 };

typedef struct {
    Cell cell;
    DataType type;
    int inputs, hidden, outputs; /* outputs is less than hidden where an LSTM projects */
    int layers, directions;
} Rnn;

static size_t width_of(DataType type) { return type == DOUBLE ? 8 : type == FLOAT ? 4 : 2; }

static int gates_of(const Rnn *rnn) { return rnn->cell == LSTM ? 4 : rnn->cell == GRU ? 3 : 1; }

/* Each direction counts as a layer. A layer has a matrix a gate for its input, then one for its state. */
static int matrices_per_layer(const Rnn *rnn) { return 2 * gates_of(rnn) + (rnn->outputs != rnn->hidden); }

static int rows_of(const Rnn *rnn, int id) { return id == PROJECTION_ID ? rnn->outputs : rnn->hidden; }

static int columns_of(const Rnn *rnn, int layer, int id) {
    if (id == PROJECTION_ID) return rnn->hidden;
    if (id >= gates_of(rnn)) return rnn->outputs;
    return layer < rnn->directions ? rnn->inputs : rnn->outputs * rnn->directions;
}

static size_t matrix_offset(const Rnn *rnn, int layer, int id) {
    size_t elements = 0;
    for (int i = 0, each = matrices_per_layer(rnn); i < layer * each + id; i++)
        elements += (size_t)rows_of(rnn, i % each) * columns_of(rnn, i / each, i % each);
    return elements * width_of(rnn->type);
}

static size_t bias_offset(const Rnn *rnn, int layer, int id) {
    size_t elements = (size_t)(layer * 2 * gates_of(rnn) + id) * rnn->hidden;
    return matrix_offset(rnn, rnn->layers * rnn->directions, 0) + elements * width_of(rnn->type);
}

static void locate_matrix(const Rnn *rnn, int layer, int id, char *weights, Shape *shape, void **address) {
    bool exists = id < matrices_per_layer(rnn);
    int sizes[] = {1, rows_of(rnn, id), columns_of(rnn, layer, id)};
    if (address) *address = exists ? weights + matrix_offset(rnn, layer, id) : NULL;
    if (shape && exists) set_shape(shape, rnn->type, 0, 3, sizes, NULL);
}

static void locate_bias(const Rnn *rnn, int layer, int id, char *weights, Shape *shape, void **address) {
    bool exists = id < 2 * gates_of(rnn);
    if (address) *address = exists ? weights + bias_offset(rnn, layer, id) : NULL;
    if (shape && exists) set_shape(shape, rnn->type, 0, 3, (int[]){1, rnn->hidden, 1}, NULL);
}

/* cuDNN 8 and later. */

API int cudnnSetRNNDescriptor_v8(Rnn *rnn, int algorithm, Cell cell, int bias, int bidirectional,
                                 int input_mode, DataType type, DataType precision, int math_type, int inputs,
                                 int hidden, int projected, int layers, Handle dropout, unsigned flags) {
    if (bias != DOUBLE_BIAS || input_mode != LINEAR_INPUT)
        return gap("cudnnSetRNNDescriptor, with a single bias or no input matrix");
    *rnn = (Rnn){cell, type, inputs, hidden, projected ? projected : hidden, layers, 1 + bidirectional};
    return SUCCESS;
}

API int cudnnGetRNNWeightSpaceSize(Handle dnn, const Rnn *rnn, size_t *size) {
    *size = bias_offset(rnn, rnn->layers * rnn->directions, 0);
    return SUCCESS;
}

API int cudnnGetRNNWeightParams(Handle dnn, const Rnn *rnn, int layer, size_t size, char *weights, int id,
                                Shape *matrix, void **matrix_address, Shape *bias, void **bias_address) {
    locate_matrix(rnn, layer, id, weights, matrix, matrix_address);
    locate_bias(rnn, layer, id, weights, bias, bias_address);
    return SUCCESS;
}

API int cudnnGetRNNTempSpaceSizes(Handle dnn, const Rnn *rnn, int mode, Handle x, size_t *workspace,
                                  size_t *reserve) {
    if (workspace) *workspace = SCRATCH_SIZE;
    if (reserve) *reserve = SCRATCH_SIZE;
    return SUCCESS;
}

API int cudnnDropoutGetStatesSize(Handle dnn, size_t *size) {
    *size = SCRATCH_SIZE;
    return SUCCESS;
}

/* cuDNN 7, where the input's width comes with each question. */

static Rnn fed_by(const Rnn *rnn, const Shape *x) {
    Rnn whole = *rnn;
    whole.inputs = x->sizes[1];
    whole.type = x->type;
    return whole;
}

API int cudnnSetRNNDescriptor_v6(Handle dnn, Rnn *rnn, int hidden, int layers, Handle dropout, int input_mode,
                                 int bidirectional, Cell cell, int algorithm, DataType precision) {
    return cudnnSetRNNDescriptor_v8(rnn, algorithm, cell, DOUBLE_BIAS, bidirectional, input_mode, precision,
                                    precision, 0, 0, hidden, hidden, layers, dropout, 0);
}
ALIAS(cudnnSetRNNDescriptor, cudnnSetRNNDescriptor_v6);

API int cudnnSetRNNProjectionLayers(Handle dnn, Rnn *rnn, int projected, int unused) {
    rnn->outputs = projected;
    return SUCCESS;
}

API int cudnnGetRNNParamsSize(Handle dnn, const Rnn *rnn, const Shape *x, size_t *size, DataType type) {
    Rnn whole = fed_by(rnn, x);
    return cudnnGetRNNWeightSpaceSize(dnn, &whole, size);
}

API int cudnnGetRNNLinLayerMatrixParams(Handle dnn, const Rnn *rnn, int layer, const Shape *x, const Shape *w,
                                        char *weights, int id, Shape *matrix, void **address) {
    Rnn whole = fed_by(rnn, x);
    locate_matrix(&whole, layer, id, weights, matrix, address);
    return SUCCESS;
}

API int cudnnGetRNNLinLayerBiasParams(Handle dnn, const Rnn *rnn, int layer, const Shape *x, const Shape *w,
                                      char *weights, int id, Shape *bias, void **address) {
    Rnn whole = fed_by(rnn, x);
    locate_bias(&whole, layer, id, weights, bias, address);
    return SUCCESS;
}

API int cudnnGetRNNWorkspaceSize(Handle dnn, const Rnn *rnn, int steps, const Shape **x, size_t *size) {
    *size = SCRATCH_SIZE;
    return SUCCESS;
}
ALIAS(cudnnGetRNNTrainingReserveSize, cudnnGetRNNWorkspaceSize);
