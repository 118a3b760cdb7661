#include "bindings/poll.h"

#include "platform/error.h"

// Node exports libuv, whose ABI is stable, but Node-API's headers do not declare it.
extern "C" {
__attribute__((visibility("default"))) size_t uv_handle_size(int type);
__attribute__((visibility("default"))) void* uv_handle_get_data(const void* handle);
__attribute__((visibility("default"))) void uv_handle_set_data(void* handle, void* data);
__attribute__((visibility("default"))) void uv_unref(void* handle);
__attribute__((visibility("default"))) void uv_close(void* handle, void (*onClosed)(void*));
__attribute__((visibility("default"))) int uv_poll_init_socket(uv_loop_s* loop, void* handle, int descriptor);
__attribute__((visibility("default"))) int uv_poll_start(void* handle, int events, void (*onEvent)(void*, int, int));
}

namespace uvec {

struct Poll::Handle {
  static constexpr int kPollType = 8, kReadable = 1, kWritable = 2;

  static Handle* of(void* poll) { return static_cast<Handle*>(uv_handle_get_data(poll)); }

  void start() {
    uv_poll_start(poll.data(), events, [](void* polled, int status, int) {
      if (status < 0) of(polled)->start();  // an error stops it, and there may be more to read
      of(polled)->onReady();
    });
  }

  std::function<void()> onReady;
  std::vector<std::byte> poll{uv_handle_size(kPollType)};
  napi_async_cleanup_hook_handle hook = nullptr;
  int events = 0;
};

Poll::Poll(napi_env env, int descriptor, std::function<void()> onReady) {
  auto handle = std::make_unique<Handle>(Handle{std::move(onReady)});
  uv_loop_s* loop = nullptr;
  if (napi_get_uv_event_loop(env, &loop) != napi_ok || uv_poll_init_socket(loop, handle->poll.data(), descriptor) != 0)
    fail("LIMIT", "the event loop refused a socket.");
  handle_ = handle.release();
  uv_handle_set_data(handle_->poll.data(), handle_);
  uv_unref(handle_->poll.data());
  // Until it is removed, this hook makes a thread that is ending wait for the handle to close.
  napi_add_async_cleanup_hook(
      env, [](napi_async_cleanup_hook_handle, void*) {}, nullptr, &handle_->hook);
  watch(true, false);
}

Poll::~Poll() {
  uv_close(handle_->poll.data(), [](void* poll) {
    const std::unique_ptr<Handle> closed(Handle::of(poll));
    if (closed->hook) napi_remove_async_cleanup_hook(closed->hook);
  });
}

void Poll::watch(bool reading, bool writing) {
  const int events = (reading ? Handle::kReadable : 0) | (writing ? Handle::kWritable : 0);
  if (std::exchange(handle_->events, events) != events) handle_->start();
}

}  // namespace uvec
