; site 0, line 1: add i32: signed-overflow, signed-underflow
; site 2, line 2: sub u32: unsigned-underflow
; site 4, line 3: mul i16: signed-overflow, signed-underflow

define dso_local noundef i32 @sum(i32 noundef %a, i32 noundef %b) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = load i8, ptr %0, align 1
  %2 = add i8 %1, 1
  %3 = icmp eq i8 %2, 0
  %4 = zext i1 %3 to i8
  %5 = add i8 %2, %4
  store i8 %5, ptr %0, align 1
  %context = load i32, ptr @brink.context, align 4
  %checked = add i32 %b, %a
  %6 = sext i32 %a to i64
  %7 = sext i32 %b to i64
  %8 = add i64 %6, %7
  %9 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 24), align 8
  %10 = load i64, ptr %9, align 8
  %11 = add i64 %8, %10
  %12 = getelementptr i8, ptr %9, i64 8
  %13 = load i64, ptr %12, align 8
  %14 = icmp ult i64 %11, %13
  br i1 %14, label %15, label %brink.site.0.exit
15:
  %16 = zext i32 %a to i64
  %17 = zext i32 %b to i64
  call preserve_mostcc void @brink.slow.2x64(i32 0, i32 %context, i64 %16, i64 %17)
  br label %brink.site.0.exit
brink.site.0.exit:
  ret i32 %checked
}

define dso_local noundef i32 @difference(i32 noundef %a, i32 noundef %b) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = getelementptr i8, ptr %0, i64 1
  %2 = load i8, ptr %1, align 1
  %3 = add i8 %2, 1
  %4 = icmp eq i8 %3, 0
  %5 = zext i1 %4 to i8
  %6 = add i8 %3, %5
  store i8 %6, ptr %1, align 1
  %context = load i32, ptr @brink.context, align 4
  %checked = sub i32 %a, %b
  %7 = load ptr, ptr @brink.module, align 8
  %8 = getelementptr i8, ptr %7, i64 2
  %9 = load i8, ptr %8, align 1
  %10 = call { i32, i1 } @llvm.usub.with.overflow.i32(i32 %a, i32 %b)
  %11 = extractvalue { i32, i1 } %10, 1
  %12 = zext i1 %11 to i8
  %13 = add i8 %9, %12
  %14 = icmp ugt i8 %13, 1
  br i1 %14, label %15, label %brink.site.2.exit
15:
  %16 = zext i32 %a to i64
  %17 = zext i32 %b to i64
  call preserve_mostcc void @brink.slow.2x64(i32 2, i32 %context, i64 %16, i64 %17)
  br label %brink.site.2.exit
brink.site.2.exit:
  ret i32 %checked
}

define dso_local noundef signext i16 @narrowed(i16 noundef signext %a, i16 noundef signext %b) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = getelementptr i8, ptr %0, i64 2
  %2 = load i8, ptr %1, align 1
  %3 = add i8 %2, 1
  %4 = icmp eq i8 %3, 0
  %5 = zext i1 %4 to i8
  %6 = add i8 %3, %5
  store i8 %6, ptr %1, align 1
  %context = load i32, ptr @brink.context, align 4
  %conv = sext i16 %a to i32
  %conv1 = sext i16 %b to i32
  %mul = mul i16 %b, %a
  %7 = load ptr, ptr @brink.module, align 8
  %8 = getelementptr i8, ptr %7, i64 4
  %9 = load i8, ptr %8, align 1
  %10 = call { i32, i1 } @llvm.smul.with.overflow.i32(i32 %conv, i32 %conv1)
  %11 = extractvalue { i32, i1 } %10, 0
  %12 = extractvalue { i32, i1 } %10, 1
  %13 = add i32 %11, 32768
  %14 = icmp ugt i32 %13, 65535
  %15 = or i1 %14, %12
  %16 = zext i1 %15 to i8
  %17 = add i8 %9, %16
  %18 = icmp ugt i8 %17, 1
  br i1 %18, label %19, label %brink.site.3.exit
19:
  %20 = zext i32 %conv to i64
  %21 = zext i32 %conv1 to i64
  call preserve_mostcc void @brink.slow.2x64(i32 4, i32 %context, i64 %20, i64 %21)
  br label %brink.site.3.exit
brink.site.3.exit:
  ret i16 %mul
}

define dso_local range(i32 0, 255001) i32 @cannot_overflow(i8 noundef zeroext %a) local_unnamed_addr {
entry:
  %0 = load ptr, ptr getelementptr (i8, ptr @brink.module, i64 8), align 8
  %1 = getelementptr i8, ptr %0, i64 3
  %2 = load i8, ptr %1, align 1
  %3 = add i8 %2, 1
  %4 = icmp eq i8 %3, 0
  %5 = zext i1 %4 to i8
  %6 = add i8 %3, %5
  store i8 %6, ptr %1, align 1
  %conv = zext i8 %a to i32
  %checked = mul nuw nsw i32 %conv, 1000
  ret i32 %checked
}
