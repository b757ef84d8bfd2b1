/* Uses OpenCL in the way that its first argument names. It never asks for profiling. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), exit(9)))
#define OK(call) CHECK((call) == CL_SUCCESS)
#define NO_EVENTS 0, NULL, NULL

static cl_device_id device;
static cl_context context;
static cl_kernel kernel;
static cl_mem buffer;

static cl_command_queue set_up(void) {
    const char *source = "kernel void churn(global uint *out) {"
                         "  uint x = get_global_id(0);"
                         "  for (int i = 0; i < 2000; i++) x = x * x + 1;"
                         "  out[get_global_id(0)] = x; }";
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "churn", NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    return clCreateCommandQueue(context, device, 0, NULL);
}

static void launch(cl_command_queue queue, int times) {
    size_t global[] = {16, 4}, local[] = {8, 2};
    while (times--) OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, NO_EVENTS));
}

static void *launch_on_own_queue(void *unused) {
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    launch(queue, 700);
    OK(clFinish(queue));
    OK(clReleaseCommandQueue(queue));
    return unused;
}

static void do_nothing(void *data) { CHECK(*(int *)data == 42); }

static void use_every_call(cl_command_queue queue) {
    char sent[4096], got[4096] = {0};
    for (int i = 0; i < 4096; i++) sent[i] = (char)(i * 7);
    cl_mem other = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, NULL);
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    cl_mem copy = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    size_t zero[3] = {0}, box[] = {16, 3, 2}, pixels[] = {4, 5, 1}, pitch, items = 32;
    cl_uint colour[4] = {0};
    cl_int error = 1, answer = 42;

    /* The first 80 bytes pass through every one of these. */
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4096, sent, NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, buffer, other, 0, 0, 2048, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, other, CL_TRUE, 0, 1024, got, NO_EVENTS));
    OK(clEnqueueFillBuffer(queue, other, colour, 4, 0, 512, NO_EVENTS));
    OK(clEnqueueWriteBufferRect(queue, other, CL_TRUE, zero, zero, box, 0, 0, 0, 0, got, NO_EVENTS));
    OK(clEnqueueCopyBufferRect(queue, other, buffer, zero, zero, box, 0, 0, 0, 0, NO_EVENTS));
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, box, 0, 0, 0, 0, got, NO_EVENTS));
    OK(clEnqueueFillImage(queue, image, colour, zero, pixels, NO_EVENTS));
    OK(clEnqueueWriteImage(queue, image, CL_TRUE, zero, pixels, 0, 0, got, NO_EVENTS));
    OK(clEnqueueCopyImage(queue, image, copy, zero, zero, pixels, NO_EVENTS));
    OK(clEnqueueCopyImageToBuffer(queue, copy, other, zero, pixels, 256, NO_EVENTS));
    OK(clEnqueueCopyBufferToImage(queue, other, image, 256, zero, pixels, NO_EVENTS));
    memset(got, 0, sizeof got);
    OK(clEnqueueReadImage(queue, image, CL_TRUE, zero, pixels, 0, 0, got, NO_EVENTS));
    CHECK(memcmp(sent, got, 80) == 0);

    char *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 8, 64, NO_EVENTS, &error);
    CHECK(error == CL_SUCCESS && view[0] == sent[8]);
    OK(clEnqueueUnmapMemObject(queue, buffer, view, NO_EVENTS));
    view = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, zero, pixels, &pitch, NULL,
                             NO_EVENTS, NULL);
    CHECK(view && view[1] == sent[1]);
    OK(clEnqueueUnmapMemObject(queue, image, view, NO_EVENTS));
    OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, 0, NO_EVENTS));

    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024, 0);
    OK(clEnqueueSVMMemFill(queue, shared, colour, 4, 1024, NO_EVENTS));
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, sent, 100, NO_EVENTS));
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, 200, NO_EVENTS));
    CHECK(memcmp(shared, sent, 100) == 0);
    OK(clEnqueueSVMUnmap(queue, shared, NO_EVENTS));
    OK(clEnqueueSVMMigrateMem(queue, 1, (const void **)&shared, NULL, 0, NO_EVENTS));

    OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    OK(clEnqueueNativeKernel(queue, do_nothing, &answer, sizeof answer, 0, NULL, NULL, NO_EVENTS));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, NO_EVENTS));
}

static void check_what_the_program_sees(cl_command_queue old_style) {
    cl_queue_properties asked[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_queue_properties flags, seen[8];
    size_t size;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, asked, NULL);
    OK(clGetCommandQueueInfo(old_style, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    CHECK(flags == 0);
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    CHECK(flags == asked[1]);
    OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof seen, seen, &size));
    CHECK(size == sizeof asked && memcmp(seen, asked, size) == 0);
    launch(queue, 1);
    OK(clFinish(queue));
}

int main(int count, char **arguments) {
#define MODE(name) (count > 1 && strcmp(arguments[1], name) == 0)
    cl_uint platforms;
    if (MODE("no-calls")) return 0;
    if (MODE("no-commands")) return clGetPlatformIDs(0, NULL, &platforms);
    if (MODE("processes")) {
        OK(clGetPlatformIDs(0, NULL, &platforms));
        if (fork() != 0) wait(NULL);
    }
    cl_command_queue queue = set_up();
    if (MODE("every-call")) {
        use_every_call(queue);
    } else if (MODE("properties")) {
        check_what_the_program_sees(queue);
    } else if (MODE("threads")) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, launch_on_own_queue, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    } else if (MODE("bad-enqueue")) {
        size_t global = 16, local = 1 << 30;
        for (int i = 0; i < 3; i++)
            CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, NO_EVENTS) < 0);
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 1 << 20, &local, NO_EVENTS) < 0);
        launch(queue, 2);
    } else {
        launch(queue, 100);
    }
    if (MODE("no-finish")) return 0;
    OK(clFinish(queue));
    if (MODE("crash")) {
        cl_event never = clCreateUserEvent(context, NULL);
        OK(clEnqueueTask(queue, kernel, 1, &never, NULL));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    return 0;
}
