#pragma once

// MariaDB's client library, which speaks to MySQL too. It is opened at first use, to keep start-up quick.

#include <mysql.h>

#include <string>

#include "base/error.h"

namespace tarn::database::mysql {

struct Client {
  static Result<const Client*> get();

  std::string plugin_folder;  // empty to leave it to the library

  decltype(&mysql_init) init = nullptr;
  decltype(&mysql_options) set_option = nullptr;
  decltype(&mysql_real_connect) connect = nullptr;
  decltype(&mysql_close) close = nullptr;
  decltype(&mariadb_cancel) cancel = nullptr;
  decltype(&mysql_get_socket) socket = nullptr;
  decltype(&mysql_errno) error_number = nullptr;
  decltype(&mysql_error) error_text = nullptr;
  decltype(&mysql_real_query) query = nullptr;
  decltype(&mysql_use_result) use_result = nullptr;
  decltype(&mysql_free_result) free_result = nullptr;
  decltype(&mysql_num_fields) field_count = nullptr;
  decltype(&mysql_fetch_fields) fields = nullptr;
  decltype(&mysql_fetch_row) fetch_row = nullptr;
  decltype(&mysql_fetch_lengths) lengths = nullptr;
};

}  // namespace tarn::database::mysql
