/* 784-100-10 sigmoid, one sample at a time: a plain float32 loop, and FANN. */
#include <floatfann.h>
#include <math.h>
#include <stdlib.h>

enum { IN = 784, HIDDEN = 100, OUT = 10 };
static float w1[HIDDEN][IN], w2[OUT][HIDDEN];
static struct fann *net;

void start(void)
{
    for (int j = 0; j < HIDDEN; j++) {
        for (int i = 0; i < IN; i++) w1[j][i] = rand() / (float)RAND_MAX - 0.5f;
        for (int k = 0; k < OUT; k++) w2[k][j] = rand() / (float)RAND_MAX - 0.5f;
    }
    net = fann_create_standard(3, IN, HIDDEN, OUT);
    fann_set_activation_function_hidden(net, FANN_SIGMOID);
    fann_set_activation_function_output(net, FANN_SIGMOID);
    fann_set_train_error_function(net, FANN_ERRORFUNC_LINEAR);
    fann_set_learning_rate(net, 0.3f);
}

void fann_epoch(float *x, float *targets, int rows)
{
    for (int r = 0; r < rows; r++) fann_train(net, x + r * IN, targets + r * OUT);
}

void c_epoch(const float *restrict x, const float *restrict targets, int rows)
{
    for (int r = 0; r < rows; r++, x += IN, targets += OUT) {
        float hidden[HIDDEN], error[HIDDEN] = {0};
        for (int j = 0; j < HIDDEN; j++) {
            float z = 0;
            for (int i = 0; i < IN; i++) z += w1[j][i] * x[i];
            hidden[j] = z;
        }
        for (int j = 0; j < HIDDEN; j++) hidden[j] = 1 / (1 + expf(-hidden[j]));
        for (int k = 0; k < OUT; k++) {
            float z = 0;
            for (int j = 0; j < HIDDEN; j++) z += w2[k][j] * hidden[j];
            float y = 1 / (1 + expf(-z)), delta = 0.3f * (targets[k] - y) * y * (1 - y);
            for (int j = 0; j < HIDDEN; j++) {
                error[j] += w2[k][j] * delta;
                w2[k][j] += hidden[j] * delta;
            }
        }
        for (int j = 0; j < HIDDEN; j++) {
            float delta = error[j] * hidden[j] * (1 - hidden[j]);
            for (int i = 0; i < IN; i++) w1[j][i] += x[i] * delta;
        }
    }
}
