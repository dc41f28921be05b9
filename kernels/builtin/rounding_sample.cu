// kernels_test.cc reads what nvcc makes of this.

extern "C" __global__ void MultiplyThenSubtract(float* x) {
  x[0] = x[0] * x[1] - x[2];
}
